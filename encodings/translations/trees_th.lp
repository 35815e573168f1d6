% Translates a forest or boosted trees into a threshold circuit (Proposition 14).
%
% Each decision node gets a gate that gives the value of its subtree, 1 or -1. One gate on top adds
% up the roots, with the trees' weights.

% "If x then b else a" is sgn(sgn(x + b - 2) + sgn(-x + a - 2)).
side(N, K, -1, Else) :- decision(N, K, Else, Then), not leaf(Else, _), not leaf(Then, _).
side(N, K, 1, Then) :- decision(N, K, Else, Then), not leaf(Else, _), not leaf(Then, _).
to(gate(side(N, S), 2); wire(side(N, S), input(K), S); wire(side(N, S), M, 1)) :- side(N, K, S, M).
to(gate(N, 0); wire(N, side(N, S), 1)) :- side(N, _, S, _).

% Beside a leaf 1 a node is an OR, and beside a leaf -1 an AND.
beside(N, K, -1, V, Then) :- decision(N, K, Else, Then), leaf(Else, V), not leaf(Then, _).
beside(N, K, 1, V, Else) :- decision(N, K, Else, Then), leaf(Then, V), not leaf(Else, _).
to(gate(N, 1 - V); wire(N, input(K), S * V); wire(N, M, 1)) :- beside(N, K, S, V, M).

% Over two leaves it is a literal or a constant. A gate with no wires fires if its threshold is 0.
to(gate(N, 0); wire(N, input(K), V)) :- decision(N, K, Else, Then), leaf(Then, V), leaf(Else, -V).
to(gate(N, 1 - V)) :- decision(N, _, Else, Then), leaf(Then, V), leaf(Else, V).
to(gate(N, 1 - V)) :- root(_, N), leaf(N, V).

to(gate(top, 0); output(top)).
to(wire(top, N, W)) :- root(T, N), weight(T, W).
to(wire(top, N, 1)) :- root(T, N), not weight(T, _).
