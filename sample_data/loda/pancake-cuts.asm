; The most pieces that n straight cuts make of a pancake.
; From n = 0: 1, 2, 4, 7, 11, 16, 22, 29, 37, 46, 56, 67, 79, 92, 106, 121

mov $1,1
lpb $0
  add $1,$0
  sub $0,1
lpe
mov $0,$1
