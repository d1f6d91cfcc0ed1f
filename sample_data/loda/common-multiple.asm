; The least number that 1 to n all divide.
; From n = 1: 1, 2, 6, 12, 60, 60, 420, 840, 2520, 2520, 27720, 27720

#offset 1

mov $1,1
lpb $0
  mov $2,$1
  gcd $2,$0
  div $1,$2
  mul $1,$0
  sub $0,1
lpe
mov $0,$1
