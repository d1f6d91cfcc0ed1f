; Balls in an octahedron with n along each edge.
; From n = 1: 1, 6, 19, 44, 85, 146, 231, 344, 489, 670, 891, 1156, 1469

#offset 1

mov $1,$0
pow $1,3
mul $1,2
add $0,$1
div $0,3
