; Odd entries in row n of Pascal's triangle.
; From n = 0: 1, 2, 2, 4, 2, 4, 4, 8, 2, 4, 4, 8, 4, 8, 8, 16, 2, 4, 4, 8

dgs $0,2
mov $1,2
pow $1,$0
mov $0,$1
