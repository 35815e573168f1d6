% A clause forbids each path to a leaf 0. Use with paths.lp.

ending(0).
to(clause(L)) :- path(L).
to(clause_literal(L, K, 1 - V)) :- asks(L, K, V).
