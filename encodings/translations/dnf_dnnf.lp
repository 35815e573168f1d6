% A DNF is decomposable once it has no term with a literal and its negation.

kept(I) :- term(I), not contradictory(I).
contradictory(I) :- term_literal(I, K, 0), term_literal(I, K, 1).

to(literal(is(K, V), K, V); child(I, is(K, V))) :- kept(I), term_literal(I, K, V).
to(conjunction(I); child(top, I)) :- kept(I).
to(disjunction(top); output(top)).
