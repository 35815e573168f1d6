% Partial instances, and how they compare.
%
% Each is a point with some features hidden. So it has a completion, which like every point meets
% the background knowledge.
%
% Reads    instance(X)         X is a partial instance
%          xl_compared(X, Y)   the relations between X and Y are needed
%          xl_cells(F, N), xl_at(P, F, C)
% Defines  defined(X, F), value(X, F, C), full(X), subsumed(X, Y), consistent(X, Y), xl_point(X)

#defined instance/1. #defined xl_compared/2.

xl_point(X) :- instance(X).
{ defined(X, F) } :- instance(X), xl_cells(F, _).

value(X, F, C) :- defined(X, F), xl_at(X, F, C).
full(X) :- instance(X), defined(X, F) : xl_cells(F, _).

xl_alike(X, Y, F) :- xl_compared(X, Y), value(X, F, C), value(Y, F, C).
xl_exceeds(X, Y) :- xl_compared(X, Y), defined(X, F), not xl_alike(X, Y, F).
xl_clashes(X, Y) :- xl_compared(X, Y), defined(X, F), defined(Y, F), not xl_alike(X, Y, F).
subsumed(X, Y) :- xl_compared(X, Y), not xl_exceeds(X, Y).
consistent(X, Y) :- xl_compared(X, Y), not xl_clashes(X, Y).
