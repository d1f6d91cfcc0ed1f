; Each term adds the two before it, from 2 and 1.
; From n = 0: 2, 1, 3, 4, 7, 11, 18, 29, 47, 76, 123, 199, 322, 521, 843

mov $1,2
mov $2,1
lpb $0
  add $1,$2
  rol $1,2
  sub $0,1
lpe
mov $0,$1
