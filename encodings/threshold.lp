% Threshold circuits and networks. Use with sums.lp, which takes weights of any size.
%
% The signals are the conditions and then the gates. On a point, each is on(S) or off(S).
%
% Reads    xl_input(S)           signal S is condition S
%          xl_gate(G)            a gate, with the sums on(G) and off(G) that it needs to be so
%          xl_junction(G, A, B)  a gate that is one wire from decided: A if any xl_trigger, else B
%          xl_trigger(G, A)
%          xl_outcome(C, A)      class C needs A
%          xl_holds(P, K)        condition K holds on point P
% Defines  xl_class(P, C)        for each xl_classified(P)

#defined xl_input/1. #defined xl_gate/1. #defined xl_junction/3. #defined xl_trigger/2.

xl_true(P, on(S)) :- xl_classified(P), xl_input(S), xl_holds(P, S).
xl_true(P, off(S)) :- xl_classified(P), xl_input(S), not xl_holds(P, S).

% AND and OR need no sum.
xl_true(P, A) :- xl_junction(G, A, _), xl_trigger(G, Cause), xl_true(P, Cause).
xl_true(P, B) :- xl_classified(P), xl_junction(_, A, B), not xl_true(P, A).

% Any other gate is guessed, and its sum must bear the guess out.
{ xl_true(P, on(G)) } :- xl_classified(P), xl_gate(G).
xl_true(P, off(G)) :- xl_classified(P), xl_gate(G), not xl_true(P, on(G)).
xl_claim(P, on(G)) :- xl_gate(G), xl_true(P, on(G)).
xl_claim(P, off(G)) :- xl_gate(G), xl_true(P, off(G)).

xl_beaten(P, C) :- xl_classified(P), xl_outcome(C, A), not xl_true(P, A).
xl_class(P, C) :- xl_classified(P), xl_outcome(C, _), not xl_beaten(P, C).
