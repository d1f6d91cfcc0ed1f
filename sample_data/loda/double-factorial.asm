; n times n-2 times n-4, and so on while the factor is positive.
; From n = 0: 1, 1, 2, 3, 8, 15, 48, 105, 384, 945, 3840, 10395, 46080

mov $1,1
lpb $0
  mul $1,$0
  trn $0,2
lpe
mov $0,$1
