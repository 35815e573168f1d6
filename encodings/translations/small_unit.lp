% Translates a circuit with small weights into one with weights of 1 and -1 (Proposition 8 and
% Figure 3).
%
% A wire of weight W becomes |W| wires, called strands here. The first comes from the wire's source.
% The others come from gates that copy the source, which all wires share.

written(W) :- wire(_, _, W).
number(W, @number(W)) :- written(W).
strand(G, S, 1..|N|, N / |N|) :- wire(G, S, W), number(W, N), N != 0.

to(wire(G, S, Sign)) :- strand(G, S, 1, Sign).
to(wire(G, copy(S, I), Sign)) :- strand(G, S, I, Sign), I > 1.
to(gate(copy(S, I), 0); wire(copy(S, I), S, 1)) :- strand(_, S, I, _), I > 1.
to(gate(G, Threshold)) :- gate(G, Threshold).
to(output(G)) :- output(G).
to(output(C, G)) :- output(C, G).
