% Classifies points by a formula in disjunctive normal form: class 1 if some term is satisfied.
%
% Reads    xl_classified(P)       the model is run on point P
%          xl_holds(P, K)         condition K holds on P
%          term(I)                I is a term
%          term_literal(I, K, V)  I needs condition K to have the value V, 0 or 1
% Defines  xl_class(P, C)         P has class C

#defined xl_classified/1. #defined term/1. #defined term_literal/3.

xl_falsified(P, I) :- xl_classified(P), term_literal(I, K, 0), xl_holds(P, K).
xl_falsified(P, I) :- xl_classified(P), term_literal(I, K, 1), not xl_holds(P, K).

xl_class(P, 1) :- xl_classified(P), term(I), not xl_falsified(P, I).
xl_class(P, 0) :- xl_classified(P), not xl_class(P, 1).
