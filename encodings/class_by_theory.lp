% Guesses the class of each instance under one model, whose prefix is written xl_model'.
%
% Nothing here knows the model. Its oracle checks each guess, and adds a lemma against a wrong one.
%
% Reads    xl_model'xl_asked(X)     the class of the instance X is needed
%          xl_model'xl_classes(N)   the model has the classes 0 to N - 1
%          full(X)
% Defines  xl_model'class(X, C)     every completion of X has class C

#defined xl_model'xl_asked/1.

{ xl_model'class(X, 0..N - 1) } 1 :- xl_model'xl_asked(X), xl_model'xl_classes(N).
:- xl_model'xl_asked(X), full(X), xl_model'xl_classes(N), not xl_model'class(X, C) : C = 0..N - 1.
