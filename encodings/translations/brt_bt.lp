% Translates boosted regression trees into boosted trees (Proposition 6). Use it with nodes.lp.
%
% Each value W other than 0 in a tree gets a copy of the tree with the weight W. The copy gives 1 at
% the leaves of that value, and -1 elsewhere. One constant tree has the sum of all those weights, so
% the total is twice the source's. A subtree with no leaf W shrinks to one leaf, so a copy is only
% as large as the paths that it needs.

leads(N, W) :- leaf(N, W), W != "0".
leads(N, W) :- leads(M, W), below(N, M).

to(root(copy(T, W), copy(N, W))) :- root(T, N), leads(N, W).
to(weight(copy(T, W), W)) :- root(T, N), leads(N, W).
to(decision(copy(N, W), K, copy(Else, W), copy(Then, W))) :-
    leads(N, W), decision(N, K, Else, Then).
to(leaf(copy(N, W), 1)) :- leads(N, W), leaf(N, W).
to(leaf(copy(M, W), -1)) :- leads(N, W), below(N, M), not leads(M, W).

to(root(constant, constant)).
to(leaf(constant, 1)).
to(weight(constant, @sum_of_distinct_leaves())).
