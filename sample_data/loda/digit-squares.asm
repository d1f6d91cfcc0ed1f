; The squares of the digits of n, added up.
; From n = 0: 0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 1, 2, 5, 10, 17, 26, 37

lpb $0
  mov $2,$0
  mod $2,10
  pow $2,2
  add $1,$2
  div $0,10
lpe
mov $0,$1
