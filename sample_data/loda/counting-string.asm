; The numbers 1 to n, written without spaces.
; From n = 1: 1, 12, 123, 1234, 12345, 123456, 1234567, 12345678

#offset 1

lpb $0
  sub $0,1
  add $2,1
  mov $3,$2
  log $3,10
  add $3,1
  mov $4,10
  pow $4,$3
  mul $1,$4
  add $1,$2
lpe
mov $0,$1
