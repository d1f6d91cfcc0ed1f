; Edges of a cube in n dimensions.
; From n = 1: 1, 4, 12, 32, 80, 192, 448, 1024, 2304, 5120, 11264, 24576

#offset 1

mov $2,2
pow $2,$0
mul $0,$2
div $0,2
