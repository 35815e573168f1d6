% Looks for a point on which rectified trees are wrong. No answer set means that they are right.
%
% Rectifying changes a model's trees so that they obey a rule. Both the old and the new trees are
% run on the point. Where the rule's premise holds, each new tree must give its forced value.
% Elsewhere it must give the same value as the old tree.
%
% Reads    xl_reach(p, N)    the point reaches node N
%          xl_meets(p, G)    constraint G holds on the point
%          xl_premise(G)     the rule applies where every such G holds
%          xl_old(T, N, V)   leaf N of the old tree T has the value V
%          xl_new(T, N, V)   leaf N of the new tree T has the value V
%          xl_forced(T, V)   tree T must give V where the rule applies
% Defines  xl_point(p)       p is a point to choose
%          xl_classified(p)  the trees are run on it

#defined xl_premise/1. #defined xl_old/3. #defined xl_new/3. #defined xl_forced/2.

xl_point(p).
xl_classified(p).

xl_outside :- xl_premise(G), not xl_meets(p, G).
xl_gave(T, V) :- xl_old(T, N, V), xl_reach(p, N).

xl_wrong :- xl_new(T, N, V), xl_reach(p, N), not xl_outside, not xl_forced(T, V).
xl_wrong :- xl_new(T, N, V), xl_reach(p, N), xl_outside, not xl_gave(T, V).

:- not xl_wrong.
