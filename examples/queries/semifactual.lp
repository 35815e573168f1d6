% The maximum change allowed within the row's class, where feature 21 cannot change: "even if all
% of these were different".
instance(x).
:- not full(x).
changed(F) :- value(u, F, C), not value(x, F, C).
:- class(u, C), not class(x, C).
:- changed(21).
#maximize { 1, F : changed(F) }.
