% Background knowledge, which every point satisfies.
%
% A comparison between two features is a choice wherever their cells overlap. The rules keep each
% comparison possible on its own, and replay rules out those that cannot hold together.
%
% Reads    xl_point(P), xl_from(P, F, C), xl_holds(P, K)
%          xl_required(G)                  constraint G holds on every point
%          xl_test(G)                      G is the condition of that name
%          xl_negation(G, H), xl_all(G), xl_any(G), xl_operand(G, H)
%          xl_relation(G, A, M, B, N)      G compares A and B, whose first M and N cells hold numbers
%          xl_pushes(G, T, A, C, B, D)     if G has truth T, cell C of A puts B at cell D or later
% Defines  xl_meets(P, G)                  G holds on P
%          xl_ordered(P, G, T)             both sides of G are numbers, and G has truth T, 0 or 1

#defined xl_required/1. #defined xl_test/1. #defined xl_negation/2. #defined xl_all/1.
#defined xl_any/1. #defined xl_operand/2. #defined xl_relation/5. #defined xl_pushes/6.

1 { xl_ordered(P, G, 0..1) } 1 :-
    xl_point(P), xl_relation(G, A, M, B, N), not xl_from(P, A, M), not xl_from(P, B, N).

xl_meets(P, G) :- xl_ordered(P, G, 1).
xl_meets(P, G) :- xl_test(G), xl_holds(P, G).
xl_meets(P, G) :- xl_point(P), xl_negation(G, H), not xl_meets(P, H).
xl_meets(P, G) :- xl_any(G), xl_operand(G, H), xl_meets(P, H).
xl_meets(P, G) :- xl_point(P), xl_all(G), not xl_misses(P, G).
xl_misses(P, G) :- xl_point(P), xl_all(G), xl_operand(G, H), not xl_meets(P, H).

:- xl_point(P), xl_required(G), not xl_meets(P, G).
:- xl_ordered(P, G, T), xl_pushes(G, T, A, C, B, D), xl_from(P, A, C), not xl_from(P, B, D).
