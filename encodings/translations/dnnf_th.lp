% Of N inputs of 1 or -1, all are 1 when they sum to N, and one is when they reach 2 - N.

to(gate(N, 0); wire(N, input(K), 2 * V - 1)) :- literal(N, K, V).
to(gate(N, @children(N))) :- conjunction(N).
to(gate(N, 2 - @children(N))) :- disjunction(N).
to(wire(N, M, 1)) :- child(N, M).
to(output(N)) :- output(N).
