; The smallest prime that divides n.
; From n = 2: 2, 3, 2, 5, 2, 7, 2, 3, 2, 11, 2, 13, 2, 3, 2, 17, 2, 19, 2

#offset 2

mov $1,2
mov $2,$0
lpb $2
  mov $3,$0
  mod $3,$1
  neq $3,0
  add $1,$3
  sub $2,$3 ; stops falling at a divisor
lpe
mov $0,$1
