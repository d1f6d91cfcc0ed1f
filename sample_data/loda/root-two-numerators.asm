; Numerators of the best fractions for the square root of 2.
; From n = 0: 1, 1, 3, 7, 17, 41, 99, 239, 577, 1393, 3363, 8119, 19601

mov $1,1
lpb $0
  sub $0,1
  add $2,$1
  mul $1,-1
  add $1,$2
  add $1,$2
lpe
mov $0,$1
