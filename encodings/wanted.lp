% The oracle's question: one point, of a class that is wanted.
%
% Reads    xl_wanted(C), xl_class(P, C)
% Defines  xl_point(p), xl_classified(p)

#defined xl_wanted/1. #defined xl_class/2.

xl_point(p).
xl_classified(p).

:- xl_class(p, C), not xl_wanted(C).
