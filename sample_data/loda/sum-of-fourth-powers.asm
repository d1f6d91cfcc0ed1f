; The first n fourth powers, added up.
; From n = 0: 0, 1, 17, 98, 354, 979, 2275, 4676, 8772, 15333, 25333

lpb $0
  mov $2,$0
  pow $2,4
  sub $0,1
  add $1,$2
lpe
mov $0,$1
