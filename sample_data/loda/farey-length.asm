; Fractions from 0 to 1 in lowest terms with denominator at most n.
; From n = 1: 2, 3, 5, 7, 11, 13, 19, 23, 29, 33, 43, 47, 59, 65, 73, 81

#offset 1

mov $1,1
lpb $0
  mov $2,$0
  seq $2,10
  add $1,$2
  sub $0,1
lpe
mov $0,$1
