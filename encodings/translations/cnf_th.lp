% Translates a CNF into a threshold circuit, with an OR gate for each clause under one AND gate.
% A clause that always holds is left out.
%
% Reads    part(I, N)  clause I has N distinct literals

always(I) :- clause_literal(I, K, 0), clause_literal(I, K, 1).

to(gate(I, 2 - N); wire(top, I, 1)) :- part(I, N), not always(I).
to(wire(I, input(K), 2 * V - 1)) :- clause_literal(I, K, V), not always(I).
to(gate(top, M); output(top)) :- M = #count { I : clause(I), not always(I) }.
