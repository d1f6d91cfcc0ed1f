; 1 if n is a square, else 0.
; From n = 0: 1, 1, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0

mov $1,$0
nrt $1,2
pow $1,2
equ $0,$1
