% Classifies points by a circuit in decomposable negation normal form: class 1 if its output holds.
%
% Reads    xl_classified(P)                the model is run on point P
%          xl_holds(P, K)                  condition K holds on P
%          literal(N, K, V)                node N says that condition K has the value V, 0 or 1
%          conjunction(N), disjunction(N)  node N is an AND, or an OR
%          child(N, M)                     node N reads node M
%          output(N)                       N is the circuit's output
% Defines  xl_class(P, C)                  P has class C

#defined xl_classified/1. #defined literal/3. #defined conjunction/1. #defined disjunction/1.
#defined child/2.

xl_node_holds(P, N) :- xl_classified(P), literal(N, K, 1), xl_holds(P, K).
xl_node_holds(P, N) :- xl_classified(P), literal(N, K, 0), not xl_holds(P, K).
xl_node_holds(P, N) :- disjunction(N), child(N, M), xl_node_holds(P, M).
xl_node_holds(P, N) :- xl_classified(P), conjunction(N), not xl_node_fails(P, N).
xl_node_fails(P, N) :- xl_classified(P), conjunction(N), child(N, M), not xl_node_holds(P, M).

xl_class(P, 1) :- output(N), xl_node_holds(P, N).
xl_class(P, 0) :- xl_classified(P), not xl_class(P, 1).
