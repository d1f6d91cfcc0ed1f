; 1 if year n of the Gregorian calendar has 366 days, else 0.
; From n = 1: 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1

#offset 1

mov $1,$0
gcd $1,400
mov $2,$1
equ $2,100
mov $3,$1
equ $3,200
mod $0,4
equ $0,0
sub $0,$2
sub $0,$3
