; Shortest routes across a grid of n by n blocks.
; From n = 0: 1, 2, 6, 20, 70, 252, 924, 3432, 12870, 48620, 184756

mov $1,$0
mul $0,2
bin $0,$1
