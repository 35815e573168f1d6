% A counterfactual that holds under two models: the fewest changes that give the row another class
% under both. Bind the second model to `old`.
instance(x).
:- not full(x).
changed(F) :- value(u, F, C), not value(x, F, C).
:- class(u, C), class(x, C).
:- class(old, u, C), class(old, x, C).
#minimize { 1, F : changed(F) }.
