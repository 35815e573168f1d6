% A smallest contrastive explanation that leaves feature 21 alone: the largest part of the row
% that does not fix its class. The features that it leaves undefined are the explanation.
instance(x).
:- not subsumed(x, u).
:- class(u, C), class(x, C).
:- not defined(x, 21).
#maximize { 1, F : defined(x, F) }.
