% Derives the structure of trees from their root/2 and decision/4 facts, for other files to use.
%
% Defines  below(N, M)  M is a child of N
%          in(N, T)     node N is in tree T

below(N, Else) :- decision(N, _, Else, _).
below(N, Then) :- decision(N, _, _, Then).
in(N, T) :- root(T, N).
in(M, T) :- in(N, T), below(N, M).
