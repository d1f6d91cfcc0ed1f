; Who is left when every second one of n people in a ring steps out.
; From n = 1: 1, 1, 3, 1, 3, 5, 7, 1, 3, 5, 7, 9, 11, 13, 15, 1, 3, 5, 7

#offset 1

mov $1,$0
log $1,2
mov $2,2
pow $2,$1
sub $0,$2
mul $0,2
add $0,1
