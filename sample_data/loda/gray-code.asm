; A count in which each step changes one bit.
; From n = 0: 0, 1, 3, 2, 6, 7, 5, 4, 12, 13, 15, 14, 10, 11, 9, 8, 24, 25

mov $1,$0
div $1,2
bxo $0,$1
