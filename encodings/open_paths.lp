% Describes the sufficient reasons of the point p on a single decision tree.
%
% A reason keeps some of p's features, and leaves the others free. It is sufficient if it leaves no
% path open to a leaf of another class.
%
% Reads    xl_cells(F, N)              feature F has N cells
%          xl_holds(p, K)              condition K holds on p
%          xl_tests(K, F)              condition K is about feature F
%          root(T, N)                  tree T starts at node N
%          decision(N, K, Else, Then)  node N goes to Then where condition K holds
%          xl_leads(N)                 some instance passes through N to a leaf of another class
%          xl_label(N, C)              N is a leaf
% Defines  xl_keep(F)                  the reason keeps feature F
%          xl_open(N)                  some completion of the reason reaches node N

#defined decision/4. #defined xl_tests/2. #defined xl_leads/1.

xl_point(p).
{ xl_keep(F) } :- xl_cells(F, _).

xl_open(N) :- root(_, N), xl_leads(N).
xl_open(Then) :- xl_open(N), decision(N, K, _, Then), xl_leads(Then), xl_holds(p, K).
xl_open(Else) :- xl_open(N), decision(N, K, Else, _), xl_leads(Else), not xl_holds(p, K).
xl_open(Then) :- xl_open(N), decision(N, K, _, Then), xl_leads(Then), xl_tests(K, F), not xl_keep(F).
xl_open(Else) :- xl_open(N), decision(N, K, Else, _), xl_leads(Else), xl_tests(K, F), not xl_keep(F).

:- xl_open(N), xl_label(N, _).
