; Sides in a spiral of equilateral triangles.
; From n = 0: 1, 1, 1, 2, 2, 3, 4, 5, 7, 9, 12, 16, 21, 28, 37, 49, 65, 86

mov $1,1
fil $1,3
lpb $0
  add $1,$2
  rol $1,3
  sub $0,1
lpe
mov $0,$1
