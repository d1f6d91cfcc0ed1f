; The numerators in a list that holds every fraction once.
; From n = 0: 0, 1, 1, 2, 1, 3, 2, 3, 1, 4, 3, 5, 2, 5, 3, 4, 1, 5, 4, 7

mov $1,1
lpb $0
  mov $3,$0
  mod $3,2
  mov $4,$1
  mul $4,$3
  add $2,$4
  equ $3,0
  mul $3,$2
  add $1,$3
  div $0,2
lpe
mov $0,$2
