% Follows each point down each tree, and classifies it if the model is a single decision tree.
%
% Reads    xl_classified(P)            the model is run on point P
%          xl_holds(P, K)              condition K holds on P
%          root(T, N)                  tree T starts at node N
%          decision(N, K, Else, Then)  node N goes to Then where condition K holds
%          xl_label(N, C)              in a single decision tree, leaf N gives class C
% Defines  xl_reach(P, N)              P reaches node N
%          xl_class(P, C)              in a single decision tree, P has class C

#defined xl_classified/1. #defined root/2. #defined decision/4. #defined xl_label/2.

xl_reach(P, N) :- xl_classified(P), root(_, N).
xl_reach(P, Then) :- xl_reach(P, N), decision(N, K, _, Then), xl_holds(P, K).
xl_reach(P, Else) :- xl_reach(P, N), decision(N, K, Else, _), not xl_holds(P, K).

xl_class(P, C) :- xl_reach(P, N), xl_label(N, C).

% Implied, but it lets propagation climb from the leaves that are ruled out.
:- xl_reach(P, N), decision(N, _, Else, Then), not xl_reach(P, Else), not xl_reach(P, Then).
