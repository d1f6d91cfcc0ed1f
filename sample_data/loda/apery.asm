; The whole numbers behind the proof that zeta(3) is irrational.
; From n = 0: 1, 5, 73, 1445, 33001, 819005, 21460825, 584307365

mov $5,$0
add $0,1
lpb $0
  sub $0,1
  mov $2,$5
  add $2,$0
  bin $2,$5
  mov $3,$5
  bin $3,$0
  mul $3,$2
  pow $3,2
  add $1,$3
lpe
mov $0,$1
