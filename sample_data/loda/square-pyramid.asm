; Oranges in a four-sided pile of n layers.
; From n = 0: 0, 1, 5, 14, 30, 55, 91, 140, 204, 285, 385, 506, 650, 819

lpb $0
  mov $2,$0
  pow $2,2
  add $1,$2 ; one layer
  sub $0,1
lpe
mov $0,$1
