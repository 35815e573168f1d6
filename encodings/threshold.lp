% Classifies points by a threshold circuit or a network. Use it with sums.lp.
%
% The signals are the model's conditions, and then its gates. On a point, each signal S is either
% on(S) or off(S), and A and B below stand for such states.
%
% Reads    xl_classified(P)      the model is run on point P
%          xl_holds(P, K)        condition K holds on P
%          xl_input(S)           signal S is condition S
%          xl_gate(G)            G is a gate; to be on or off, it needs the sum on(G) or off(G)
%          xl_junction(G, A, B)  G is an AND or an OR: it is A if any trigger holds, and otherwise B
%          xl_trigger(G, A)      the state A of a source is one of those triggers
%          xl_outcome(C, A)      class C needs the state A
% Defines  xl_true(P, A)         a signal has the state A on P
%          xl_claim(P, A)        the sum for a gate's state must reach its bound
%          xl_class(P, C)        P has class C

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
