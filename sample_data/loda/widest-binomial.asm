; The largest entry in row n of Pascal's triangle.
; From n = 0: 1, 1, 2, 3, 6, 10, 20, 35, 70, 126, 252, 462, 924, 1716

mov $1,$0
div $1,2
bin $0,$1
