; The first n primes, multiplied.
; From n = 0: 1, 2, 6, 30, 210, 2310, 30030, 510510, 9699690, 223092870

mov $1,1
lpb $0
  mov $2,$0
  seq $2,40
  mul $1,$2
  sub $0,1
lpe
mov $0,$1
