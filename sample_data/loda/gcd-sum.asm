; The greatest common divisors of n with 1 to n, added up.
; From n = 1: 1, 3, 5, 8, 9, 15, 13, 20, 21, 27, 21, 40, 25, 39, 45, 48

#offset 1

mov $1,$0
lpb $1
  mov $2,$0
  gcd $2,$1
  add $3,$2
  sub $1,1
lpe
mov $0,$3
