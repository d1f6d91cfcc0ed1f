; Each term adds the four before it, from 0, 0, 0 and 1.
; From n = 0: 0, 0, 0, 1, 1, 2, 4, 8, 15, 29, 56, 108, 208, 401, 773, 1490

mov $4,1
lpb $0
  sub $0,1
  add $1,$2
  add $1,$3
  add $1,$4
  rol $1,4
lpe
mov $0,$1
