; Each term adds the three before it, from 0, 0 and 1.
; From n = 0: 0, 0, 1, 1, 2, 4, 7, 13, 24, 44, 81, 149, 274, 504, 927

mov $3,1
lpb $0
  add $1,$2
  add $1,$3
  rol $1,3
  sub $0,1
lpe
mov $0,$1
