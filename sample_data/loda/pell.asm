; Twice the last term plus the one before, from 0 and 1.
; From n = 0: 0, 1, 2, 5, 12, 29, 70, 169, 408, 985, 2378, 5741, 13860

mov $3,1
lpb $0
  sub $0,1
  mov $4,$3
  mul $3,2
  add $3,$2
  mov $2,$4
lpe
mov $0,$2
