% Lets a class depend on monotone functions of several sums of trees, as in a stacked model.
% Use it with staircase.lp.
%
% The range of each sum is cut into the rungs of a ladder, and the sum's function is rounded up on
% each rung. A point picks one rung of each ladder. One claimed sum then says that the trees reach
% that rung, and another says that the rungs' values are enough for the class. Rounding up can let a
% wrong class through, so each solution is replayed through the model, and excluded if it is wrong.
%
% Reads    xl_classified(P)        the model is run on point P
%          xl_rungs(L, N)          ladder L has the rungs 1 to N, above its foot
% Defines  xl_true(P, rung(L, J))  P stands on rung J of L or higher

#defined xl_rungs/2.

{ xl_true(P, rung(L, 1..N)) } :- xl_classified(P), xl_rungs(L, N).

:- xl_true(P, rung(L, J)), J > 1, not xl_true(P, rung(L, J - 1)).
