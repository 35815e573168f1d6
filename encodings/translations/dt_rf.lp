% Translates a decision tree into a forest of one tree, with -1 at each leaf of class 0
% (Proposition 1).
%
% Like every translation in this folder, it reads the source's facts, and derives to(Fact) for each
% fact of the target. The numbered propositions are those of de Colnet and Marquis (IJCAI 2023).

to(root(T, N)) :- root(T, N).
to(decision(N, K, Else, Then)) :- decision(N, K, Else, Then).
to(leaf(N, 2 * C - 1)) :- leaf(N, C).
