% The sufficient reasons of point p on one decision tree, by reachability.
%
% Reads    root(T, N), decision(N, K, Else, Then), xl_holds(p, K), xl_cells(F, N)
%          xl_tests(K, F)   condition K is about feature F
%          xl_leads(N)      some instance passes through N to a leaf that the reason must rule out
%          xl_label(N, C)   N is a leaf
% Defines  xl_keep(F)       the reason keeps feature F
%          xl_open(N)       some completion of the reason reaches N

#defined decision/4. #defined xl_tests/2. #defined xl_leads/1.

xl_point(p).
{ xl_keep(F) } :- xl_cells(F, _).

xl_open(N) :- root(_, N), xl_leads(N).
xl_open(Then) :- xl_open(N), decision(N, K, _, Then), xl_leads(Then), xl_holds(p, K).
xl_open(Else) :- xl_open(N), decision(N, K, Else, _), xl_leads(Else), not xl_holds(p, K).
xl_open(Then) :- xl_open(N), decision(N, K, _, Then), xl_leads(Then), xl_tests(K, F), not xl_keep(F).
xl_open(Else) :- xl_open(N), decision(N, K, Else, _), xl_leads(Else), xl_tests(K, F), not xl_keep(F).

:- xl_open(N), xl_label(N, _).
