; n times the golden ratio, rounded down.
; From n = 1: 1, 3, 4, 6, 8, 9, 11, 12, 14, 16, 17, 19, 21, 22, 24, 25, 27

#offset 1

mov $1,$0
pow $1,2
mul $1,5
nrt $1,2
add $0,$1
div $0,2
