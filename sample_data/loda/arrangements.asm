; Queues of any length drawn from n people.
; From n = 0: 1, 2, 5, 16, 65, 326, 1957, 13700, 109601, 986410, 9864101

mov $1,1
lpb $0
  sub $0,1
  add $2,1
  mul $1,$2
  add $1,1
lpe
mov $0,$1
