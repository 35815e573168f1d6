% Decision bias: can the protected features 1 and 21 alone change the row's class? The decision is
% unbiased if this has no answer.
instance(x).
:- not full(x).
changed(F) :- value(u, F, C), not value(x, F, C).
:- class(u, C), class(x, C).
protected(1; 21).
:- changed(F), not protected(F).
