% Turns a random forest (rf) into a circuit with unit weights (th-unit): a gate for each tree, which
% is the OR of the paths to its positive leaves.

edge(N, K, -1, Else) :- decision(N, K, Else, _).
edge(N, K, 1, Then) :- decision(N, K, _, Then).
passes(L, L) :- leaf(L, 1).
passes(L, N) :- passes(L, M), edge(N, _, _, M).
asks(L, K, Sign) :- passes(L, M), edge(_, K, Sign, M).
positive(T, L) :- root(T, N), passes(L, N).

to(gate(L, Tests)) :- leaf(L, 1), Tests = #count { K, Sign : asks(L, K, Sign) }.
to(wire(L, input(K), Sign)) :- asks(L, K, Sign).

to(gate(tree(T), 2 - Paths)) :- root(T, _), Paths = #count { L : positive(T, L) }.
to(wire(tree(T), L, 1)) :- positive(T, L).

to(wire(vote, tree(T), 1)) :- root(T, _).
to(gate(vote, 0); output(vote)).
