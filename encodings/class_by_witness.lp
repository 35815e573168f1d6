% The class that all completions of a partial instance share, on any model.
%
% That they share one is a guess, which the oracle checks outside this program unless the instance
% is full. That they do not is shown here, by a second completion with another class.
%
% Reads    xl_asked(X)   the class of X is needed
%          xl_denied(X)  it also matters when X has no class
%          full(X), defined(X, F), xl_from(P, F, C), xl_class(P, C)
% Defines  class(X, C), xl_classified(P), xl_point(xl_other(X))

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
