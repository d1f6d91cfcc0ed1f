; The numbers that divide n, added up.
; From n = 1: 1, 3, 4, 7, 6, 12, 8, 15, 13, 18, 12, 28, 14, 24, 24, 31, 18

#offset 1

mov $2,$0
lpb $2
  mov $3,$0
  gcd $3,$2
  equ $3,$2
  mul $3,$2
  add $1,$3
  sub $2,1
lpe
mov $0,$1
