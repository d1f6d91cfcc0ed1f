; Trees with n inner nodes of three children each.
; From n = 0: 1, 1, 3, 12, 55, 273, 1428, 7752, 43263, 246675, 1430715

mov $1,$0
mul $0,3
bin $0,$1
mul $1,2
add $1,1
div $0,$1
