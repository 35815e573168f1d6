% A forest is boosted trees whose every weight is 1.

to(root(T, N)) :- root(T, N).
to(decision(N, K, Else, Then)) :- decision(N, K, Else, Then).
to(leaf(N, V)) :- leaf(N, V).
to(weight(T, 1)) :- root(T, _).
