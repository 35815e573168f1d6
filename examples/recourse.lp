% For the model in loan.lp: the fewest changes that get u approved, and of those the least effort.
effort("employed", 5). effort("debt", 2). effort("homeowner", 9). effort("guarantor", 1).

instance(x).
:- not full(x).
:- not all_pos(x).

change(Name) :- feature(F, Name), value(u, F, C), not value(x, F, C).
:- change(Name), not effort(Name, _).

#minimize { 1@2, Name : change(Name) }.
#minimize { E@1, Name : change(Name), effort(Name, E) }.
#show change/1.
