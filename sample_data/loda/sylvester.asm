; One more than the product of all earlier terms.
; From n = 0: 2, 3, 7, 43, 1807, 3263443, 10650056950807

mov $1,2
lpb $0
  sub $0,1
  bin $1,2
  mul $1,2
  add $1,1
lpe
mov $0,$1
