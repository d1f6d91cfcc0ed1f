; Each term adds those two and three places back, from 3, 0 and 2.
; From n = 0: 3, 0, 2, 3, 2, 5, 5, 7, 10, 12, 17, 22, 29, 39, 51, 68, 90

mov $1,3
mov $3,2
lpb $0
  sub $0,1
  mov $4,$1
  add $4,$2
  mov $1,$2
  mov $2,$3
  mov $3,$4
lpe
mov $0,$1
