; The first n factorials, multiplied.
; From n = 0: 1, 1, 2, 12, 288, 34560, 24883200, 125411328000

mov $1,1
lpb $0
  mov $2,1
  fac $2,$0
  mul $1,$2
  sub $0,1
lpe
mov $0,$1
