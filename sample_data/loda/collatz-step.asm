; Half of n if it is even, else 3n + 1.
; From n = 1: 4, 1, 10, 2, 16, 3, 22, 4, 28, 5, 34, 6, 40, 7, 46, 8, 52, 9

#offset 1

mov $1,$0
mod $1,2
mov $2,$0
mul $2,5
add $2,2
mul $2,$1
add $0,$2
div $0,2
