"""The query language, and users' logic programs.

The language is that of Arenas, Barceló, Bustamante, Caraball and Subercaseaux, "A Uniform Language
to Explain Decision Trees" (KR 2024): FOIL, and its fragment DT-FOIL. Its variables range over
*partial instances*, which give each feature one of its cells or leave it undefined. A *cell* is a
category, an interval between two cuts, or "missing". A *completion* of a partial instance gives
cells to its undefined features too.

A query's text passes through these modules, in this order:

  language/syntax, definitions        parse the text into a tree
  language/sentences, queries         choose the models and the cells that it ranges over
  language/expansion, formulas        expand its definitions into a simplified formula
  solving/planner                     send a well-known shape to its own algorithm
  solving/routes, turns               choose between the lemma loop and grounding the models
  solving/theory                      the lemma loop, which takes the models as a theory
  solving/structure, instances        write models and partial instances as one logic program
  solving/compiler, cegar             compile the formula, and refine it by counterexamples
  solving/minimisation, answers       search for the answers, and build the results

Logic programs enter at `solving/programs`. `counts` counts the answers of either, `export` writes
them as files for other solvers, and `solving/relaxation` serves certificates.
"""
