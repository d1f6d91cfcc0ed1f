; All whole numbers, by turns positive and negative.
; From n = 0: 0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 7, -7, 8, -8, 9

mov $1,-1
pow $1,$0
add $0,1
div $0,2
mul $0,$1
mul $0,-1
