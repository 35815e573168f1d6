% Translates a decision tree into a CNF, in which one clause forbids each path to a leaf of class 0.
% Use it with paths.lp.

ending(0).
to(clause(L)) :- path(L).
to(clause_literal(L, K, 1 - V)) :- asks(L, K, V).
