% Chooses points, and derives the conditions that hold on them.
%
% A point is a full instance: it gives each feature one of its cells. A cell is a range of values,
% or a category, within which no condition changes. The other rule files build on this one.
%
% Reads    xl_point(P)                P is a point to choose
%          xl_cells(F, N)             feature F has the cells 0 to N - 1
%          xl_span(K, F, First, End)  condition K holds on the cells First to End - 1 of F
% Defines  xl_from(P, F, C)           P gives F the cell C or a later one
%          xl_at(P, F, C)             P gives F the cell C
%          xl_holds(P, K)             condition K holds on P

#defined xl_point/1. #defined xl_cells/2. #defined xl_span/4.

% Cells are order-encoded, so a threshold is one literal.
xl_from(P, F, 0) :- xl_point(P), xl_cells(F, _).
{ xl_from(P, F, 1..N - 1) } :- xl_point(P), xl_cells(F, N).

xl_at(P, F, C) :- xl_from(P, F, C), not xl_from(P, F, C + 1).
xl_holds(P, K) :- xl_span(K, F, First, End), xl_from(P, F, First), not xl_from(P, F, End).

:- xl_from(P, F, C), C > 1, not xl_from(P, F, C - 1).
