; 1 if n is prime, else 0, by Wilson's theorem.
; From n = 1: 0, 1, 1, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0

#offset 1

mov $2,$0
sub $2,1
mov $1,1
fac $1,$2
pow $1,2
mod $1,$0
mov $0,$1
