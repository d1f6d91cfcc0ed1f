; The first n primes, added up.
; From n = 1: 2, 5, 10, 17, 28, 41, 58, 77, 100, 129, 160, 197, 238, 281

#offset 1

lpb $0
  mov $2,$0
  seq $2,40
  sub $0,1
  add $1,$2
lpe
mov $0,$1
