% Puts a threshold circuit into layers (Propositions 7 and 10).
%
% Relay gates copy each signal from layer to layer, so that no wire skips one. A signal has a single
% chain of relays, which all its readers share.
%
% Reads    layer(S, L, Last)  signal S is made in layer L, and is needed up to layer Last

name(S, L, S) :- layer(S, L, _).
name(S, J, relay(S, J)) :- layer(S, L, Last), J = L + 1..Last.

to(gate(relay(S, J), 0); wire(relay(S, J), Below, 1)) :-
    layer(S, L, Last), J = L + 1..Last, name(S, J - 1, Below).

to(gate(G, Threshold)) :- gate(G, Threshold), layer(G, _, _).
to(wire(G, Below, W)) :- wire(G, S, W), layer(G, L, _), name(S, L - 1, Below).
to(output(G)) :- output(G).
to(output(C, G)) :- output(C, G).
