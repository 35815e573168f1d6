% Looks for two points, p and q, that differ only in some features and get classes that clash.
%
% Running two copies of a model side by side is called self-composition. Such a pair refutes
% fairness or monotonicity. The rules marked as implied change no answer, but speed up proofs on
% trees.
%
% Reads    xl_cells(F, N)            feature F has N cells
%          xl_from(P, F, C)          P gives F the cell C or a later one
%          xl_class(P, C)            P has class C
%          xl_differing(F)           p and q may differ in feature F
%          xl_clash(C, D)            p of class C and q of class D are what is looked for
%          xl_below(P, Q, F, N)      P gives F an earlier cell than Q does, both among the first N
% The implied rules also read xl_reach/2 of trees.lp, xl_rank/3 and xl_claim/2 of staircase.lp, and
%          xl_trees                  the model is made of trees
%          xl_tests(K, F)            condition K is about feature F
%          xl_common(N)              node N is in a tree that reads no differing feature
%          xl_levered, xl_lever(A)   a clash needs p to stand on some such step A, and q not to
%          xl_opposed(S, T)          sum gap(S, T) is S on p plus T on q, without the common trees
%          xl_mirrored(A)            step A of q counts in such a sum
% Defines  xl_point(P)               p and q are points to choose
%          xl_classified(P)          the model is run on both
%          xl_tied(F)                p and q agree on F
%          xl_true(p, on_q(A))       q stands on step A, as seen from a sum on p
%          xl_claim(p, gap(S, T))    that combined sum must reach its bound

#defined xl_differing/1. #defined xl_clash/2. #defined xl_below/4. #defined xl_common/1.
#defined xl_levered/0. #defined xl_lever/1. #defined xl_opposed/2. #defined xl_mirrored/1.
#defined xl_trees/0. #defined xl_tests/2. #defined decision/4.
#defined xl_reach/2. #defined xl_rank/3. #defined xl_class/2. #defined xl_true/2. #defined xl_claim/2.

xl_point(p; q).
xl_classified(p; q).
xl_twin(p, q; q, p).

{ xl_tied(F) } :- xl_differing(F).
xl_tied(F) :- xl_cells(F, _), not xl_differing(F).

xl_clashes :- xl_clash(C, D), xl_class(p, C), xl_class(q, D).
xl_gains :- xl_lever(A), xl_true(p, A), not xl_true(q, A).
xl_true(p, on_q(A)) :- xl_mirrored(A), xl_true(q, A).

:- not xl_clashes.
:- xl_twin(P, Q), xl_tied(F), xl_from(P, F, C), not xl_from(Q, F, C).
:- xl_below(P, Q, F, _), xl_from(P, F, C), not xl_from(Q, F, C + 1).
:- xl_below(_, Q, F, N), xl_from(Q, F, N).

% Implied: the two part ways at some node.
xl_parted :- xl_tests(K, F), not xl_tied(F), decision(_, K, Else, Then),
             xl_twin(P, Q), xl_reach(P, Else), xl_reach(Q, Then).
:- xl_trees, not xl_parted.

% Implied. Trees that the two share cancel, so only the others can carry them across a boundary.
xl_claim(p, gap(S, T)) :- xl_opposed(S, T), xl_claim(p, S), xl_claim(q, T).
:- xl_levered, not xl_gains.
:- xl_twin(P, Q), xl_common(N), xl_reach(P, N), not xl_reach(Q, N).
:- xl_twin(P, Q), xl_common(N), xl_rank(R, N, J), xl_true(P, step(R, J)), not xl_true(Q, step(R, J)).
