% The free condition of a translated ensemble, which lets a near tie go either way.
%
% Reads    xl_switch(K)
% Defines  xl_holds(P, K)

{ xl_holds(P, K) } :- xl_classified(P), xl_switch(K).
