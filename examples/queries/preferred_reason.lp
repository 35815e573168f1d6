% A preferred reason. It names as few features as it can besides 0, 1 and 2. Then it does without
% feature 2 if it can, then without 1, and then without 0.
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
#minimize { 1@3, F : defined(x, F), F > 2; 1@F : defined(x, F), F <= 2 }.
