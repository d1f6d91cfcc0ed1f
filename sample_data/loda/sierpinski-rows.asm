; Row n of Sierpinski's triangle, read as a binary number.
; From n = 0: 1, 3, 5, 15, 17, 51, 85, 255, 257, 771, 1285, 3855, 4369

mov $1,1
lpb $0
  mov $2,$1
  mul $2,2
  bxo $1,$2
  sub $0,1
lpe
mov $0,$1
