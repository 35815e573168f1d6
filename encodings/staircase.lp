% The class of a sum of trees.
%
% A tree's distinct leaf weights, in increasing order, are its staircase. Sums run over the steps
% and not over the leaves, so each tree's best remaining leaf bounds a sum by propagation alone.
% Where weights were rounded, near ties leave the class a free choice, which replay settles.
%
% Reads    xl_classified(P), xl_reach(P, N)
%          xl_rank(R, N, J)         leaf N stands on step J of staircase R; step 0 is left out
%          xl_way(W, C)             W is a way to be of class C
%          xl_needs(W, S)           that way needs sum S to reach its bound
% Defines  xl_true(P, step(R, J))  P stands on step J of R or higher
%          xl_takes(P, W), xl_claim(P, S), xl_class(P, C)

#defined xl_rank/3. #defined xl_way/2. #defined xl_needs/2.

{ xl_takes(P, W) : xl_way(W, _) } = 1 :- xl_classified(P).

xl_true(P, step(R, J)) :- xl_rank(R, N, J), xl_reach(P, N).
xl_true(P, step(R, J - 1)) :- xl_true(P, step(R, J)), J > 1.

xl_claim(P, S) :- xl_takes(P, W), xl_needs(W, S).
xl_class(P, C) :- xl_takes(P, W), xl_way(W, C).
