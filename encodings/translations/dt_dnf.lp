% Translates a decision tree into a DNF, with one term for each path to a leaf of class 1.
% Use it with paths.lp.

ending(1).
to(term(L)) :- path(L).
to(term_literal(L, K, V)) :- asks(L, K, V).
