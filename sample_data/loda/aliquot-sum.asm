; The divisors of n below n, added up.
; From n = 1: 0, 1, 1, 3, 1, 6, 1, 7, 4, 8, 1, 16, 1, 10, 9, 15, 1, 21, 1

#offset 1

mov $1,$0
seq $0,203
sub $0,$1
