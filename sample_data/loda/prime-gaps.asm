; The step from the n-th prime to the next.
; From n = 1: 1, 2, 2, 4, 2, 4, 2, 4, 6, 2, 6, 4, 2, 4, 6, 6, 2, 6, 4, 2

#offset 1

mov $1,$0
seq $1,40
add $0,1
seq $0,40
sub $0,$1
