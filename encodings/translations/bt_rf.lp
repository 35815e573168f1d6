% Translates boosted trees into a random forest (Section 3.1). Use it with nodes.lp.
%
% The weights are first divided by their greatest common divisor. A tree of weight W then becomes
% |W| clones, whose leaves are negated if W is negative.

votes(T, @reduced(W)) :- weight(T, W).
clone(T, 1..|W|, W / |W|) :- votes(T, W), W != 0.

to(root(copy(T, I), copy(N, I))) :- root(T, N), clone(T, I, _).
to(decision(copy(N, I), K, copy(Else, I), copy(Then, I))) :-
    decision(N, K, Else, Then), in(N, T), clone(T, I, _).
to(leaf(copy(N, I), S * V)) :- leaf(N, V), in(N, T), clone(T, I, S).

% With no votes at all the sum is 0, which is positive.
to(root(tie, tie); leaf(tie, 1)) :- not clone(_, _, _).
