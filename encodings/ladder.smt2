; Defines `ladder`, with which a proof about a circuit treats many gates as one integer.
;
; A ladder is `size` gates that read one sum, with the thresholds first, first + step, and so on.
; The function says that exactly `count` of them fire: the lowest, since the step is positive.
(define-fun ladder ((count Int) (size Int) (sum Int) (first Int) (step Int)) Bool
  (and (<= 0 count size)
       (=> (> count 0) (>= sum (+ first (* step (- count 1)))))
       (=> (< count size) (< sum (+ first (* step count))))))
