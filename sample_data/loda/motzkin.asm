; Ways to draw chords that never meet between n points of a circle.
; From n = 0: 1, 1, 2, 4, 9, 21, 51, 127, 323, 835, 2188, 5798, 15511

mov $1,1
mov $5,$0
div $0,2
lpb $0
  mov $2,$0
  mul $2,2
  mov $3,$5
  bin $3,$2
  bin $2,$0
  mul $3,$2
  mov $4,$0
  add $4,1
  div $3,$4
  add $1,$3
  sub $0,1
lpe
mov $0,$1
