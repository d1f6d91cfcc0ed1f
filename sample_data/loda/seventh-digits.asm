; The decimal digits of one seventh.
; From n = 0: 1, 4, 2, 8, 5, 7, 1, 4, 2, 8, 5, 7, 1, 4, 2, 8, 5, 7, 1, 4

mod $0,6
mov $1,10
pow $1,$0
mul $1,142857
div $1,100000
mod $1,10
mov $0,$1
