; Of `size` gates that read one sum, with the thresholds first, first + step, ..., `count` fire.
; The step is positive, so those that fire are the lowest.
(define-fun ladder ((count Int) (size Int) (sum Int) (first Int) (step Int)) Bool
  (and (<= 0 count size)
       (=> (> count 0) (>= sum (+ first (* step (- count 1)))))
       (=> (< count size) (< sum (+ first (* step count))))))
