; Numbers of dots that make both a square and a triangle.
; From n = 0: 0, 1, 36, 1225, 41616, 1413721, 48024900, 1631432881

mov $2,1
lpb $0
  mov $3,$2
  mul $3,34
  sub $3,$1
  add $3,2
  rol $1,3
  sub $0,1
lpe
mov $0,$1
