% A circuit in decomposable negation normal form.
%
% Reads    literal(N, K, V)                node N says that condition K has the value V, 0 or 1
%          conjunction(N), disjunction(N)  the other nodes
%          child(N, M), output(N)
%          xl_holds(P, K)                  condition K holds on point P
% Defines  xl_class(P, C)                  for each xl_classified(P)

#defined xl_classified/1. #defined literal/3. #defined conjunction/1. #defined disjunction/1.
#defined child/2.

xl_node_holds(P, N) :- xl_classified(P), literal(N, K, 1), xl_holds(P, K).
xl_node_holds(P, N) :- xl_classified(P), literal(N, K, 0), not xl_holds(P, K).
xl_node_holds(P, N) :- disjunction(N), child(N, M), xl_node_holds(P, M).
xl_node_holds(P, N) :- xl_classified(P), conjunction(N), not xl_node_fails(P, N).
xl_node_fails(P, N) :- xl_classified(P), conjunction(N), child(N, M), not xl_node_holds(P, M).

xl_class(P, 1) :- output(N), xl_node_holds(P, N).
xl_class(P, 0) :- xl_classified(P), not xl_class(P, 1).
