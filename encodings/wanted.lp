% Asks the oracle's question: is there a point, p, that has one of the wanted classes?
%
% Reads    xl_wanted(C)      class C is wanted
%          xl_class(P, C)    point P has class C
% Defines  xl_point(p)       p is a point to choose
%          xl_classified(p)  the model is run on it

#defined xl_wanted/1. #defined xl_class/2.

xl_point(p).
xl_classified(p).

:- xl_class(p, C), not xl_wanted(C).
