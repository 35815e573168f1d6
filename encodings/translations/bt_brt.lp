% Translates boosted trees into boosted regression trees, by multiplying each leaf by its tree's
% weight. Use it with nodes.lp.

worth(T, V, @times(V, W)) :- weight(T, W), V = (-1; 1).

to(root(T, N)) :- root(T, N).
to(decision(N, K, Else, Then)) :- decision(N, K, Else, Then).
to(leaf(N, W)) :- leaf(N, V), in(N, T), worth(T, V, W).
