; The numerator of 1 + 1/2 + ... + 1/n in lowest terms.
; From n = 1: 1, 3, 11, 25, 137, 49, 363, 761, 7129, 7381, 83711, 86021

#offset 1

mov $2,1
lpb $0
  mul $1,$0
  add $1,$2
  mul $2,$0
  sub $0,1
lpe
gcd $2,$1
div $1,$2
mov $0,$1
