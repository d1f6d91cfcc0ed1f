; The positive numbers that are not squares.
; From n = 1: 2, 3, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 17, 18, 19, 20, 21

#offset 1

mov $1,$0
mul $1,4
nrt $1,2
add $1,1
div $1,2
add $0,$1
