% Finds the class that all completions of a partial instance share, on a single decision tree.
%
% A node is open for X if some completion of X reaches it. X has the class C if every open leaf
% gives C.
%
% Reads    xl_asked(X)                 the class of the partial instance X is needed
%          defined(X, F)               X gives feature F a value
%          xl_holds(X, K)              condition K holds on X's values
%          xl_tests(K, F)              condition K is about feature F
%          root(T, N)                  tree T starts at node N
%          decision(N, K, Else, Then)  node N goes to Then where condition K holds
%          xl_live(N)                  some instance passes through node N
%          xl_label(N, C)              leaf N gives class C
% Defines  class(X, C)                 every completion of X has class C

#defined xl_asked/1. #defined xl_tests/2.

xl_may(X, K, 1) :- xl_asked(X), xl_holds(X, K).
xl_may(X, K, 0) :- xl_asked(X), xl_tests(K, _), not xl_holds(X, K).
xl_may(X, K, 0..1) :- xl_asked(X), xl_tests(K, F), not defined(X, F).

xl_open(X, N) :- xl_asked(X), root(_, N).
xl_open(X, Then) :- xl_open(X, N), decision(N, K, _, Then), xl_live(Then), xl_may(X, K, 1).
xl_open(X, Else) :- xl_open(X, N), decision(N, K, Else, _), xl_live(Else), xl_may(X, K, 0).

xl_possible(X, C) :- xl_open(X, N), xl_label(N, C).
xl_mixed(X) :- xl_possible(X, C), xl_possible(X, D), C < D.
class(X, C) :- xl_possible(X, C), not xl_mixed(X).

% Implied, but they let propagation climb from the leaves that are ruled out.
:- class(X, C), xl_possible(X, D), C != D.
:- xl_open(X, N), decision(N, _, Else, Then), not xl_open(X, Else), not xl_open(X, Then).
