"""Answer queries and programs with the model as a theory, as a lazy SMT solver would.

Only the user's own rules are grounded, and the solver guesses the class of each instance. The
model's oracle checks each *candidate*, which is an answer set of those rules. Against a wrong guess
it gives the solver a *lemma*: a clause that holds of the model, and that the candidate breaks. This
is the offline schema of Sebastiani, "Lazy Satisfiability Modulo Theories" (JSAT 2007).

An *instance* is a variable of the query, or a constant that the user has *bound* to a row. It is
*full* if every feature is defined. A *part* of a row has the row's value in some features, and
leaves the others undefined. A *ladder* is the order encoding of a number: its literal `i` says that
the number is greater than `i`.

- `loop` runs the solver and the lemmas in turn, and minimises by asking for ever lower costs.
- `lemmas` is the interface between the two.
- `parts` has the lemmas about a part of a bound row, and needs only a `FeatureOracle`.
- `neighbours` has the lemmas about a full instance near a bound row, and needs cells.
- `nearby` searches for the points that both kinds need, and `counters` counts their changes.
- `formulas` runs a formula of the query language on the loop. Programs use the loop directly.
"""
