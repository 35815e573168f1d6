% Feature necessity: is feature 21 in every sufficient reason? It is if this has no answer.
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
:- defined(x, 21).
