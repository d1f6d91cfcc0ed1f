; Start at 4, then square and take away 2, n times.
; From n = 0: 4, 14, 194, 37634, 1416317954, 2005956546822746114

mov $1,4
lpb $0
  pow $1,2
  sub $1,2
  sub $0,1
lpe
mov $0,$1
