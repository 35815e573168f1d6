% A minimum sufficient reason that names at most one of the features 20 and 22, which say much
% the same.
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
:- defined(x, 20), defined(x, 22).
#minimize { 1, F : defined(x, F) }.
