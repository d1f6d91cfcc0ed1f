; The minimal standard random number generator, started from 1.
; From n = 0: 1, 16807, 282475249, 1622650073, 984943658, 1144108930

mov $1,1
lpb $0
  mul $1,16807
  mod $1,2147483647
  sub $0,1
lpe
mov $0,$1
