% Gives points one of several classes, through a translated model that has only two.
%
% The translated model reads one more condition for each class, which is that class's selector. It
% is positive if the selected class may be the original model's. So a point guesses its class, and
% the translated model must accept the guess.
%
% Reads    xl_classified(P)   the model is run on point P
%          xl_selector(C, K)  condition K selects class C
%          xl_verdict(P, V)   the translated model gives P its own class V
% Defines  xl_class(P, C)     P has class C
%          xl_holds(P, K)     the selector K of that class holds on P

{ xl_class(P, C) : xl_selector(C, _) } = 1 :- xl_classified(P).
xl_holds(P, K) :- xl_class(P, C), xl_selector(C, K).
:- xl_classified(P), not xl_verdict(P, 1).
