% Turns a sum of trees (brt) into weighted trees (bt), with a chain of tests for each leaf. A chain
% asks its tests from the leaf up to the root, and gives 1 if they all pass.

edge(N, K, -1, Else) :- decision(N, K, Else, _).
edge(N, K, 1, Then) :- decision(N, K, _, Then).
passes(L, L) :- leaf(L, _).
passes(L, N) :- passes(L, M), edge(N, _, _, M).

to(root(chain(L), at(L, L)); weight(chain(L), W)) :- leaf(L, W).
to(decision(at(L, M), K, off(L, M), at(L, N))) :- passes(L, M), edge(N, K, 1, M).
to(decision(at(L, M), K, at(L, N), off(L, M))) :- passes(L, M), edge(N, K, -1, M).
to(leaf(off(L, M), -1)) :- passes(L, M), edge(_, _, _, M).
to(leaf(at(L, N), 1)) :- passes(L, N), root(_, N).

% With a constant tree beside its chain, a leaf adds 0 or twice its value.
to(root(always(L), one(L)); leaf(one(L), 1); weight(always(L), W)) :- leaf(L, W).
