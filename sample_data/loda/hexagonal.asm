; Dots in n nested hexagons that share a corner.
; From n = 1: 1, 6, 15, 28, 45, 66, 91, 120, 153, 190, 231, 276, 325, 378

#offset 1

mul $0,2
bin $0,2
