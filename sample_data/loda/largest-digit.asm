; The largest decimal digit of n.
; From n = 0: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9

lpb $0
  mov $2,$0
  mod $2,10
  max $1,$2
  div $0,10
lpe
mov $0,$1
