; Each term adds the two before it, from 0 and 1.
; From n = 0: 0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610

mov $2,1
lpb $0
  sub $0,1
  mov $3,$2
  add $2,$1
  mov $1,$3
lpe
mov $0,$1
