% Classifies points by a formula in conjunctive normal form: class 1 if every clause is satisfied.
%
% Reads    xl_classified(P)         the model is run on point P
%          xl_holds(P, K)           condition K holds on P
%          clause(I)                I is a clause
%          clause_literal(I, K, V)  I is satisfied where condition K has the value V, 0 or 1
% Defines  xl_class(P, C)           P has class C

#defined xl_classified/1. #defined clause/1. #defined clause_literal/3.

xl_satisfied(P, I) :- xl_classified(P), clause_literal(I, K, 1), xl_holds(P, K).
xl_satisfied(P, I) :- xl_classified(P), clause_literal(I, K, 0), not xl_holds(P, K).

xl_class(P, 0) :- xl_classified(P), clause(I), not xl_satisfied(P, I).
xl_class(P, 1) :- xl_classified(P), not xl_class(P, 0).
