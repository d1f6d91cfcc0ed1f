; The value of the lowest set bit of n.
; From n = 1: 1, 2, 1, 4, 1, 2, 1, 8, 1, 2, 1, 4, 1, 2, 1, 16, 1, 2, 1, 4

#offset 1

mov $1,$0
sub $1,1
ban $1,$0
sub $0,$1
