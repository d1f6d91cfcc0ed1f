; Dots in n nested heptagons that share a corner.
; From n = 1: 1, 7, 18, 34, 55, 81, 112, 148, 189, 235, 286, 342, 403, 469

#offset 1

mov $1,$0
mul $0,5
sub $0,3
mul $0,$1
div $0,2
