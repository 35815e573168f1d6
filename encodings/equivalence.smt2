; Defines the functions that the SMT-LIB problems use to compare two models.

; `bit` turns a truth value into 0 or 1, so that it can be weighted in a sum.
(define-fun bit ((holds Bool)) Int (ite holds 1 0))

; `decision` is a node of a tree: it is `high` where the test holds, and `low` elsewhere.
(define-fun decision ((test Bool) (high Bool) (low Bool)) Bool (ite test high low))
