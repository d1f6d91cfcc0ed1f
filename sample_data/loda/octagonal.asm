; Dots in n nested octagons that share a corner.
; From n = 1: 1, 8, 21, 40, 65, 96, 133, 176, 225, 280, 341, 408, 481, 560

#offset 1

mul $0,3
sub $0,1
pow $0,2
div $0,3
