; Pascal's triangle, one row after another.
; From n = 0: 1, 1, 1, 1, 2, 1, 1, 3, 3, 1, 1, 4, 6, 4, 1, 1, 5, 10, 10, 5

lpb $0
  add $1,1
  sub $0,$1
lpe
bin $1,$0
mov $0,$1
