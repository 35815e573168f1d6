% What a user's program can read beyond instances.lp. Only what it mentions is grounded.
%
% Reads    xl_uses(comparisons), xl_uses(classes)
%          xl_given_full(X)   X is bound to a full instance
%          instance(X), class(X, C)
% Defines  all_pos(X), all_neg(X), xl_compared(X, Y), xl_asked(X), xl_denied(X)

#defined xl_uses/1. #defined xl_given_full/1.
#defined feature/2. #defined cell/2. #defined bounds/4. #defined category/3.
#defined missing_cell/2.

xl_compared(X, Y) :- xl_uses(comparisons), instance(X), instance(Y).
xl_asked(X) :- xl_uses(classes), instance(X).
xl_denied(X) :- xl_asked(X), not xl_given_full(X).

all_pos(X) :- class(X, 1).
all_neg(X) :- class(X, 0).
