% Translates a DNNF into a threshold circuit, with one gate for each node.
%
% Signals are 1 or -1. So N of them are all 1 when their sum reaches N, and at least one is 1 when
% their sum reaches 2 - N.

to(gate(N, 0); wire(N, input(K), 2 * V - 1)) :- literal(N, K, V).
to(gate(N, @children(N))) :- conjunction(N).
to(gate(N, 2 - @children(N))) :- disjunction(N).
to(wire(N, M, 1)) :- child(N, M).
to(output(N)) :- output(N).
