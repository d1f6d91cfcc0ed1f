; The square root of 2, one decimal digit at a time.
; From n = 0: 1, 4, 1, 4, 2, 1, 3, 5, 6, 2, 3, 7, 3, 0, 9, 5, 0, 4, 8, 8

mov $1,100
pow $1,$0
mul $1,2
nrt $1,2
mod $1,10
mov $0,$1
