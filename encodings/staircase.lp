% Classifies points by a sum of trees. Use it with trees.lp and sums.lp.
%
% A tree's distinct leaf weights, in increasing order, are its staircase. A sum adds the heights of
% the steps that a point has climbed, and not the weights of leaves. So propagation alone bounds the
% sum by each tree's best remaining leaf. Where the weights were rounded, a near tie leaves the
% class a free choice, which is settled by replaying the solution through the model.
%
% Reads    xl_classified(P)        the model is run on point P
%          xl_reach(P, N)          P reaches node N
%          xl_rank(R, N, J)        leaf N stands on step J of staircase R; step 0 is left out
%          xl_way(W, C)            W is one way to have class C
%          xl_needs(W, S)          that way needs sum S to reach its bound
% Defines  xl_true(P, step(R, J))  P stands on step J of R or higher
%          xl_takes(P, W)          P gets its class in the way W
%          xl_claim(P, S)          sum S must reach its bound on P
%          xl_class(P, C)          P has class C

#defined xl_rank/3. #defined xl_way/2. #defined xl_needs/2.

{ xl_takes(P, W) : xl_way(W, _) } = 1 :- xl_classified(P).

xl_true(P, step(R, J)) :- xl_rank(R, N, J), xl_reach(P, N).
xl_true(P, step(R, J - 1)) :- xl_true(P, step(R, J)), J > 1.

xl_claim(P, S) :- xl_takes(P, W), xl_needs(W, S).
xl_class(P, C) :- xl_takes(P, W), xl_way(W, C).
