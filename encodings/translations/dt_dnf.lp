% A term for each path to a leaf 1. Use with paths.lp.

ending(1).
to(term(L)) :- path(L).
to(term_literal(L, K, V)) :- asks(L, K, V).
