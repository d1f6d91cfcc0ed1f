; Ways to sort 2n people into pairs.
; From n = 0: 1, 1, 3, 15, 105, 945, 10395, 135135, 2027025, 34459425

mov $1,1
mov $2,1
lpb $0
  sub $0,1
  mul $1,$2
  add $2,2
lpe
mov $0,$1
