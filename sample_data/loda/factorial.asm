; Orders in which n things can stand.
; From n = 0: 1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800

mov $1,1
lpb $0
  mul $1,$0
  sub $0,1
lpe
mov $0,$1
