% Translates a random forest into boosted trees, by giving every tree the weight 1.

to(root(T, N)) :- root(T, N).
to(decision(N, K, Else, Then)) :- decision(N, K, Else, Then).
to(leaf(N, V)) :- leaf(N, V).
to(weight(T, 1)) :- root(T, _).
