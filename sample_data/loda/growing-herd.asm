; A herd in year n, when each cow calves yearly from her fourth year.
; From n = 0: 1, 1, 1, 2, 3, 4, 6, 9, 13, 19, 28, 41, 60, 88, 129, 189

mov $2,1
fil $2,3
lpb $0
  sub $0,1
  add $2,$4
  rol $2,3
lpe
mov $0,$2
