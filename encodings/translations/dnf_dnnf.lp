% Translates a DNF into a DNNF. It is already decomposable, once each term that has both a literal
% and its negation is dropped.

kept(I) :- term(I), not contradictory(I).
contradictory(I) :- term_literal(I, K, 0), term_literal(I, K, 1).

to(literal(is(K, V), K, V); child(I, is(K, V))) :- kept(I), term_literal(I, K, V).
to(conjunction(I); child(top, I)) :- kept(I).
to(disjunction(top); output(top)).
