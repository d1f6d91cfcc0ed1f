; Ways to hand n hats back so that nobody gets their own.
; From n = 0: 1, 0, 1, 2, 9, 44, 265, 1854, 14833, 133496, 1334961

mov $1,1
mov $3,1
lpb $0
  sub $0,1
  add $2,1
  mul $3,-1 ; the sign alternates
  mul $1,$2
  add $1,$3
lpe
mov $0,$1
