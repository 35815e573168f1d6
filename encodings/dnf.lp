% A formula in disjunctive normal form.
%
% Reads    term(I)                a term
%          term_literal(I, K, V)  it needs condition K to have the value V, 0 or 1
%          xl_holds(P, K)         condition K holds on point P
% Defines  xl_class(P, C)         for each xl_classified(P)

#defined xl_classified/1. #defined term/1. #defined term_literal/3.

xl_falsified(P, I) :- xl_classified(P), term_literal(I, K, 0), xl_holds(P, K).
xl_falsified(P, I) :- xl_classified(P), term_literal(I, K, 1), not xl_holds(P, K).

xl_class(P, 1) :- xl_classified(P), term(I), not xl_falsified(P, I).
xl_class(P, 0) :- xl_classified(P), not xl_class(P, 1).
