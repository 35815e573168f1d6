% Collects the tests on the path to each leaf of one class of a decision tree.
%
% Reads    ending(C)      the paths to leaves of class C are wanted
% Defines  path(L)        L is such a leaf
%          asks(L, K, V)  on the way to it, condition K has the value V

edge(N, K, 0, Else) :- decision(N, K, Else, _).
edge(N, K, 1, Then) :- decision(N, K, _, Then).

path(L) :- leaf(L, C), ending(C).
passes(L, L) :- path(L).
passes(L, N) :- passes(L, M), edge(N, _, _, M).
asks(L, K, V) :- passes(L, M), edge(_, K, V, M).
