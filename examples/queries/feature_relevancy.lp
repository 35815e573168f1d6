% Feature relevancy: is feature 21 in some minimal sufficient reason?
% It is if some reason x stops being one without it. The instance y is x without that feature.
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
:- not defined(x, 21).

instance(y).
:- not subsumed(y, x).
:- defined(y, 21).
:- defined(x, F), F != 21, not defined(y, F).
:- class(u, C), class(y, C).
