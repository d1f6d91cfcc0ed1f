; The numbers that divide n, multiplied.
; From n = 1: 1, 2, 3, 8, 5, 36, 7, 64, 27, 100, 11, 1728, 13, 196, 225

#offset 1

mov $1,$0
seq $1,5
pow $0,$1
nrt $0,2
