% Requires that a circuit holds for every choice of some inputs, by the saturation technique (Eiter
% and Gottlob, 1995).
%
% Where xl_valid follows from a choice, both literals of every input are made true. That saturated
% model is minimal, and so an answer set, only if xl_valid follows from every choice. For this to
% work, the rules for xl_valid must read xl_true without negation.
%
% Gates of one or two inputs are given as facts. They all lie on one loop through xl_valid, so if
% each were a rule, gringo would visit every one of them again for each level of the circuit.
%
% Reads    xl_universal(I)      input I is chosen in every way
%          xl_follows(L, A)     literal L follows from A
%          xl_follows(L, A, B)  literal L follows from A and B
%          xl_valid             the choice satisfies what is asked
% Defines  xl_true(L)           literal L holds: an input or a gate, or its negative

#defined xl_universal/1. #defined xl_follows/2. #defined xl_follows/3.

xl_true(I); xl_true(-I) :- xl_universal(I).

xl_true(L) :- xl_follows(L, A), xl_true(A).
xl_true(L) :- xl_follows(L, A, B), xl_true(A), xl_true(B).

xl_true(I) :- xl_valid, xl_universal(I).
xl_true(-I) :- xl_valid, xl_universal(I).

:- not xl_valid.
