; The factorials of 1 to n, added up.
; From n = 0: 0, 1, 3, 9, 33, 153, 873, 5913, 46233, 409113, 4037913

lpb $0
  add $1,1
  mul $1,$0
  sub $0,1
lpe
mov $0,$1
