% Finds the class that all completions of a partial instance share, on any model.
%
% The program guesses whether they share one. If it guesses yes, the oracle checks that outside this
% program, unless the instance is full. If it guesses no, it must show a second completion,
% xl_other(X), that has another class than the first.
%
% Reads    xl_asked(X)            the class of the partial instance X is needed
%          xl_denied(X)           the query also relies on X having no class
%          defined(X, F)          X gives feature F a value
%          full(X)                X gives every feature a value
%          xl_from(P, F, C)       point P gives F the cell C or a later one
%          xl_class(P, C)         the model gives point P the class C
% Defines  class(X, C)            every completion of X has class C
%          xl_classified(P)       the model is run on point P
%          xl_point(xl_other(X))  the second completion is a point to choose

#defined xl_asked/1. #defined xl_denied/1. #defined xl_class/2.

xl_classified(X) :- xl_asked(X).
{ xl_uniform(X) } :- xl_asked(X).
class(X, C) :- xl_uniform(X), xl_class(X, C).
:- xl_asked(X), full(X), not xl_uniform(X).

xl_point(xl_other(X)) :- xl_denied(X).
xl_classified(xl_other(X)) :- xl_denied(X).
:- defined(X, F), xl_denied(X), xl_from(X, F, C), not xl_from(xl_other(X), F, C).
:- defined(X, F), xl_denied(X), xl_from(xl_other(X), F, C), not xl_from(X, F, C).
:- xl_class(X, C), xl_class(xl_other(X), C), not xl_uniform(X).
:- class(X, C), xl_denied(X), not xl_class(xl_other(X), C).
