% A smallest part of u that fixes its class.
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
#minimize { 1, F : defined(x, F) }.
