; The last digit of the n-th Fibonacci number.
; From n = 0: 0, 1, 1, 2, 3, 5, 8, 3, 1, 4, 5, 9, 4, 3, 7, 0, 7, 7, 4, 1

mod $0,60 ; the digits repeat
mov $2,1
lpb $0
  sub $0,1
  add $1,$2
  mod $1,10
  ror $1,2
lpe
mov $0,$1
