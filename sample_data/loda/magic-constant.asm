; The total of each row in a magic square of side n.
; From n = 1: 1, 5, 15, 34, 65, 111, 175, 260, 369, 505, 671, 870, 1105

#offset 1

mov $1,$0
pow $0,3
add $0,$1
div $0,2
