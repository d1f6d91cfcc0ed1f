; The decimal digits of n, multiplied.
; From n = 1: 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0

#offset 1

mov $1,1
lpb $0
  mov $2,$0
  mod $2,10
  mul $1,$2
  div $0,10
lpe
mov $0,$1
