; Numbers up to n that share no factor with it.
; From n = 1: 1, 1, 2, 2, 4, 2, 6, 4, 6, 4, 10, 4, 12, 6, 8, 8, 16, 6, 18

#offset 1

mov $2,$0
lpb $2
  mov $3,$2
  gcd $3,$0
  equ $3,1
  add $1,$3
  sub $2,1
lpe
mov $0,$1
