% What a user's program can read of a bound model, whose prefix is written xl_model'.
%
% Classes are matched by label, so the model's own class K may have another number C in the program.
% An instance with a value on which the model cannot predict has none of its classes.
%
% Reads    xl_model'name(M)              the model is bound to the name M
%          xl_model'xl_number(K, C)      its class K is the program's class C
%          xl_model'xl_side(Side, K)     its class K is the one meant by all_pos, or by all_neg
%          xl_model'xl_refuses(F, Cell)  it cannot predict where feature F has that cell
%          instance(X), value(X, F, Cell), xl_given_full(X), xl_model'class(X, K)
% Defines  class(M, X, C), all_pos(M, X), all_neg(M, X), xl_model'xl_asked(X), xl_model'xl_denied(X)

#defined xl_model'xl_side/2. #defined xl_model'xl_refuses/2.

xl_model'xl_asked(X) :- instance(X).
xl_model'xl_denied(X) :- xl_model'xl_asked(X), not xl_given_full(X).

xl_model'xl_refused(X) :- value(X, F, Cell), xl_model'xl_refuses(F, Cell).
xl_model'xl_gives(M, X, K) :- xl_model'name(M), xl_model'class(X, K), not xl_model'xl_refused(X).

class(M, X, C) :- xl_model'xl_gives(M, X, K), xl_model'xl_number(K, C).
all_pos(M, X) :- xl_model'xl_gives(M, X, K), xl_model'xl_side(all_pos, K).
all_neg(M, X) :- xl_model'xl_gives(M, X, K), xl_model'xl_side(all_neg, K).
