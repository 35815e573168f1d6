% A point on which rectified trees are wrong. The program has no answer if they are right.
%
% Both sets of trees are run on the point. Inside the rule's condition each new tree must give its
% forced value, and outside it the value that the old tree gives.
%
% Reads    xl_reach(p, N), xl_meets(p, G)
%          xl_premise(G)                    the rule applies where every such G holds
%          xl_old(T, N, V), xl_new(T, N, V) leaf N of the old, or the new, tree T has value V
%          xl_forced(T, V)
% Defines  xl_point(p), xl_classified(p)

#defined xl_premise/1. #defined xl_old/3. #defined xl_new/3. #defined xl_forced/2.

xl_point(p).
xl_classified(p).

xl_outside :- xl_premise(G), not xl_meets(p, G).
xl_gave(T, V) :- xl_old(T, N, V), xl_reach(p, N).

xl_wrong :- xl_new(T, N, V), xl_reach(p, N), not xl_outside, not xl_forced(T, V).
xl_wrong :- xl_new(T, N, V), xl_reach(p, N), xl_outside, not xl_gave(T, V).

:- not xl_wrong.
