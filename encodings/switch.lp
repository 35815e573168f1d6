% Leaves the switch of a translated ensemble free.
%
% A trained ensemble rounds as it adds, and its translation does not. So the translation reads one
% more condition, the switch, which lets a near tie go either way.
%
% Reads    xl_classified(P)  the model is run on point P
%          xl_switch(K)      condition K is the switch
% Defines  xl_holds(P, K)    a free choice for that condition

{ xl_holds(P, K) } :- xl_classified(P), xl_switch(K).
