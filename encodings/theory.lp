% The cells of instances, for a program in which the models are a theory and are not grounded.
%
% It takes the place of points.lp under instances.lp. The program is grounded for one call, so a
% bound row is a set of facts, and a part of a row has only that row's cells to choose from.
%
% Reads    instance(X), xl_cells(F, N)
%          xl_within(X)       X is a bound row, or a part of one
%          xl_row(X, F, C)    that row gives feature F the cell C
%          xl_bound(X)        X is all of that row
% Defines  xl_from(X, F, C)   X, which is no part of a row, gives F the cell C or a later one
%          xl_at(X, F, C)     X gives F the cell C, unless it leaves F undefined

#defined xl_within/1. #defined xl_row/3. #defined xl_bound/1.

xl_at(X, F, C) :- xl_row(X, F, C).
xl_given(X, F) :- xl_row(X, F, C).
defined(X, F) :- xl_bound(X), xl_given(X, F).
:- xl_within(X), defined(X, F), not xl_given(X, F).

xl_from(X, F, 0) :- instance(X), not xl_within(X), xl_cells(F, _).
{ xl_from(X, F, 1..N - 1) } :- instance(X), not xl_within(X), xl_cells(F, N).
xl_at(X, F, C) :- xl_from(X, F, C), not xl_from(X, F, C + 1).
:- xl_from(X, F, C), C > 1, not xl_from(X, F, C - 1).
