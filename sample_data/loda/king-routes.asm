; Routes of a king across an n by n grid, never stepping back.
; From n = 0: 1, 3, 13, 63, 321, 1683, 8989, 48639, 265729, 1462563

mov $4,$0
add $0,1
lpb $0
  sub $0,1
  mov $2,$4
  bin $2,$0
  mov $3,$4
  add $3,$0
  bin $3,$0
  mul $2,$3
  add $1,$2
lpe
mov $0,$1
