; Steps of halving, or tripling and adding 1, from n down to 1 (at most 1000).
; From n = 1: 0, 1, 7, 2, 5, 8, 16, 3, 19, 6, 14, 9, 9, 17, 17, 4, 12, 20

#offset 1

mov $5,1000
lpb $5
  mov $4,$0
  geq $4,2
  sub $5,$4
  mov $2,$0
  mod $2,2
  mov $3,$0
  mul $3,5
  add $3,2
  mul $3,$2
  add $0,$3
  div $0,2
  add $1,1
lpe
mov $0,$1
