; The length of n factorial in decimal.
; From n = 0: 1, 1, 1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15

mov $1,1
fac $1,$0
log $1,10
mov $0,$1
add $0,1
