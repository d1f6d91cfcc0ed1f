; The digit 1, written n times.
; From n = 1: 1, 11, 111, 1111, 11111, 111111, 1111111, 11111111

#offset 1

mov $1,10
pow $1,$0
div $1,9
mov $0,$1
