% A minimum reason that fixes the row's class under two models. Bind the second model to `old`.
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
:- class(old, u, C), not class(old, x, C).
#minimize { 1, F : defined(x, F) }.
