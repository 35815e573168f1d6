% The minimum change required for another class, where feature 21 cannot change, and at most one
% of the features 23 and 27 can.
instance(x).
:- not full(x).
changed(F) :- value(u, F, C), not value(x, F, C).
:- class(u, C), class(x, C).
:- changed(21).
:- changed(23), changed(27).
#minimize { 1, F : changed(F) }.
