% Makes every point satisfy the background knowledge, which is a tree of Boolean constraints.
%
% Cells do not always decide a linear relation between features, so its truth is a choice. The rules
% rule out the choices that the cells of two features contradict. Replaying a solution rules out the
% other choices for which no numbers exist.
%
% Reads    xl_point(P)                  P is a full instance
%          xl_from(P, F, C)             P gives feature F the cell C or a later one
%          xl_holds(P, K)               condition K holds on P
%          xl_required(G)               constraint G must hold on every point
%          xl_test(G)                   G is the condition of that name
%          xl_negation(G, H)            G is the negation of H
%          xl_all(G), xl_any(G)         G is an AND, or an OR, of each H with xl_operand(G, H)
%          xl_relation(G)               G is a linear relation
%          xl_compares(G, F, N)         G reads feature F, whose first N cells hold numbers
%          xl_pushes(G, T, A, C, B, D)  if G has truth T, cell C of A puts B at cell D or later
% Defines  xl_meets(P, G)               G holds on P
%          xl_ordered(P, G, T)          no feature of G is missing, and G has truth T, 0 or 1

#defined xl_required/1. #defined xl_test/1. #defined xl_negation/2. #defined xl_all/1.
#defined xl_any/1. #defined xl_operand/2. #defined xl_relation/1. #defined xl_compares/3.
#defined xl_pushes/6.

1 { xl_ordered(P, G, 0..1) } 1 :-
    xl_point(P), xl_relation(G), not xl_from(P, F, N) : xl_compares(G, F, N).

xl_meets(P, G) :- xl_ordered(P, G, 1).
xl_meets(P, G) :- xl_test(G), xl_holds(P, G).
xl_meets(P, G) :- xl_point(P), xl_negation(G, H), not xl_meets(P, H).
xl_meets(P, G) :- xl_any(G), xl_operand(G, H), xl_meets(P, H).
xl_meets(P, G) :- xl_point(P), xl_all(G), not xl_misses(P, G).
xl_misses(P, G) :- xl_point(P), xl_all(G), xl_operand(G, H), not xl_meets(P, H).

:- xl_point(P), xl_required(G), not xl_meets(P, G).
:- xl_ordered(P, G, T), xl_pushes(G, T, A, C, B, D), xl_from(P, A, C), not xl_from(P, B, D).
