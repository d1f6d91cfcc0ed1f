; The volume of a cube with side n.
; From n = 0: 0, 1, 8, 27, 64, 125, 216, 343, 512, 729, 1000, 1331, 1728

mov $1,$0
mul $1,$0
mul $0,$1
