; Definitions for the problems that compare two models.

; A truth value as 0 or 1.
(define-fun bit ((holds Bool)) Int (ite holds 1 0))

; A decision node.
(define-fun decision ((test Bool) (high Bool) (low Bool)) Bool (ite test high low))
