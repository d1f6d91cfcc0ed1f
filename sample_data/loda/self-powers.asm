; Functions from a set of n members to itself.
; From n = 1: 1, 4, 27, 256, 3125, 46656, 823543, 16777216, 387420489

#offset 1

pow $0,$0
