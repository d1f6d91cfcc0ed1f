; Street corners within n blocks of one corner.
; From n = 0: 1, 5, 13, 25, 41, 61, 85, 113, 145, 181, 221, 265, 313, 365

mov $1,$0
add $1,1
mul $0,$1
mul $0,2
add $0,1
