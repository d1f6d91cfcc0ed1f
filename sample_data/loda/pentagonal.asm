; Dots in n nested pentagons that share a corner.
; From n = 1: 1, 5, 12, 22, 35, 51, 70, 92, 117, 145, 176, 210, 247, 287

#offset 1

mov $1,$0
mul $1,3
sub $1,1
mul $0,$1
div $0,2
