; Ways for n people to be on the phone in pairs, or not at all.
; From n = 0: 1, 1, 2, 4, 10, 26, 76, 232, 764, 2620, 9496, 35696, 140152

mov $1,1
lpb $0
  sub $0,1
  mul $2,$3
  add $2,$1
  ror $1,2
  add $3,1
lpe
mov $0,$1
