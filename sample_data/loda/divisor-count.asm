; How many numbers divide n.
; From n = 1: 1, 2, 2, 3, 2, 4, 2, 4, 3, 4, 2, 6, 2, 4, 4, 5, 2, 6, 2, 6

#offset 1

mov $2,$0
lpb $2
  mov $3,$2
  gcd $3,$0
  equ $3,$2
  add $1,$3
  sub $2,1
lpe
mov $0,$1
