% Claims that a weighted sum reaches a bound.
%
% A sum too large for 32 bits comes in several parts, joined by carries.
%
% Reads    xl_claim(P, S)         sum S must reach its bound on point P
%          xl_part(S, D, Bound)   part D of sum S
%          xl_term(S, D, A, W)    in that part, A has weight W
%          xl_carry(A)            A is a carry between parts
%          xl_true(P, A)          A counts on P
% Defines  xl_true(P, A)          for the carries

#defined xl_classified/1. #defined xl_claim/2. #defined xl_part/3. #defined xl_term/4.
#defined xl_carry/1.

{ xl_true(P, A) } :- xl_classified(P), xl_carry(A).

:- xl_claim(P, S), xl_part(S, D, Bound),
   #sum { W, A : xl_term(S, D, A, W), xl_true(P, A) } < Bound.
