% Turns a sum of trees (brt) into a threshold circuit (th), with an AND gate for each leaf.

edge(N, K, -1, Else) :- decision(N, K, Else, _).
edge(N, K, 1, Then) :- decision(N, K, _, Then).
passes(L, L) :- leaf(L, _).
passes(L, N) :- passes(L, M), edge(N, _, _, M).
asks(L, K, Sign) :- passes(L, M), edge(_, K, Sign, M).

to(gate(L, Tests)) :- leaf(L, _), Tests = #count { K, Sign : asks(L, K, Sign) }.
to(wire(L, input(K), Sign)) :- asks(L, K, Sign).

% A gate gives -1 or 1. With a gate that always fires beside it, a leaf adds 0 or twice its value.
to(gate(always(L), 0); wire(sum, always(L), W)) :- leaf(L, W).
to(wire(sum, L, W)) :- leaf(L, W).
to(gate(sum, 0); output(sum)).
