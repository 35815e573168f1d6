% Local robustness: can two changes give the row another class? It is robust if this has no answer.
instance(x).
:- not full(x).
changed(F) :- value(u, F, C), not value(x, F, C).
:- class(u, C), class(x, C).
:- 3 { changed(F) }.
