; Ways to cover a floor of 3 by 2n with dominoes.
; From n = 0: 1, 3, 11, 41, 153, 571, 2131, 7953, 29681, 110771, 413403

mov $1,1
lpb $0
  sub $0,1
  add $2,$1
  add $1,$2
  add $1,$2
lpe
mov $0,$1
