% Turns a sum of trees (brt) into a threshold circuit (th), with a gate for each node that is reached.
%
% A node is worth as much as the leaf that its Else branches lead to. So a tree starts from the
% worth of its root, and only a Then branch changes that.

worth(L, W) :- leaf(L, W).
worth(N, W) :- decision(N, _, Else, _), worth(Else, W).
adds(N, W) :- root(_, N), worth(N, W).
adds(Then, @plus(New, @times(Old, -1))) :- decision(N, _, _, Then), worth(N, Old), worth(Then, New).

to(gate(N, 0)) :- root(_, N).
to(gate(Else, 2); wire(Else, N, 1); wire(Else, input(K), -1)) :- decision(N, K, Else, _).
to(gate(Then, 2); wire(Then, N, 1); wire(Then, input(K), 1)) :- decision(N, K, _, Then).

to(gate(always(N), 0); wire(sum, always(N), W)) :- adds(N, W).
to(wire(sum, N, W)) :- adds(N, W).
to(gate(sum, 0); output(sum)).
