% Translates a CNF or a DNF into a random forest.
%
% Each clause or term gets a tree that tries its literals in turn, and stops at the first that
% settles it. Constant trees then set the majority. All of m clauses must give 1, against m trees of
% -1. One of m terms must give 1, beside m - 2 trees of 1.
%
% Reads    part(I, N)         clause or term I has N distinct literals
%          place(I, J, K, V)  its literal J, from 0, asks that condition K have the value V
%          settles(S)         1 for a CNF, where a true literal settles a part; -1 for a DNF

to(root(I, try(I, 0))) :- part(I, _).
to(decision(try(I, J), K, try(I, J + 1), stop(I, J))) :- place(I, J, K, V), settles(2 * V - 1).
to(decision(try(I, J), K, stop(I, J), try(I, J + 1))) :- place(I, J, K, V), settles(1 - 2 * V).
to(leaf(stop(I, J), S)) :- place(I, J, _, _), settles(S).
to(leaf(try(I, N), -S)) :- part(I, N), settles(S).

parts(M) :- M = #count { I : part(I, _) }.
constant(1..M, -1) :- parts(M), settles(1).
constant(1..M - 2, 1) :- parts(M), settles(-1).
constant(1, -1) :- parts(0..1), settles(-1).
constant(1, 1) :- parts(0), settles(1).

to(root(vote(I), vote(I))) :- constant(I, _).
to(leaf(vote(I), S)) :- constant(I, S).
