; 1 if the smaller divisors of n add up to more than n, else 0.
; From n = 1: 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 1

#offset 1

mov $1,$0
mul $1,2
seq $0,203
trn $0,$1
min $0,1
