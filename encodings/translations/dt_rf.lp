% Proposition 1: a decision tree is a forest of one tree, with -1 for each leaf 0.
%
% Like every file here, it reads the source's facts and defines to(Fact) for each of the target's.

to(root(T, N)) :- root(T, N).
to(decision(N, K, Else, Then)) :- decision(N, K, Else, Then).
to(leaf(N, 2 * C - 1)) :- leaf(N, C).
