; How many primes are at most n.
; From n = 1: 0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5, 5, 6, 6, 6, 6, 7, 7, 8, 8

#offset 1

lpb $0
  mov $2,$0
  seq $2,5
  equ $2,2
  add $1,$2
  sub $0,1
lpe
mov $0,$1
