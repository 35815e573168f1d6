% Enforces claims that a weighted sum reaches its bound on a point.
%
% A sum that is too large for gringo's 32 bits comes in several parts, one for each digit of its
% weights. Carries join the parts, and every part must reach its own bound.
%
% Reads    xl_classified(P)      the model is run on point P
%          xl_claim(P, S)        sum S must reach its bound on P
%          xl_part(S, D, Bound)  part D of sum S has this bound
%          xl_term(S, D, A, W)   in that part, A has the weight W
%          xl_carry(A)           A is one bit of a carry between parts
%          xl_true(P, A)         A counts on P
% Defines  xl_true(P, A)         a free choice for each carry A

#defined xl_classified/1. #defined xl_claim/2. #defined xl_part/3. #defined xl_term/4.
#defined xl_carry/1.

{ xl_true(P, A) } :- xl_classified(P), xl_carry(A).

:- xl_claim(P, S), xl_part(S, D, Bound),
   #sum { W, A : xl_term(S, D, A, W), xl_true(P, A) } < Bound.
