; n in base 2, read as a decimal number.
; From n = 0: 0, 1, 10, 11, 100, 101, 110, 111, 1000, 1001, 1010, 1011

mov $3,1
lpb $0
  mov $2,$0
  ban $2,1
  mul $2,$3
  add $1,$2
  mul $3,10
  div $0,2
lpe
mov $0,$1
