; Walks of n steps up, down or level that end where they began.
; From n = 0: 1, 1, 3, 7, 19, 51, 141, 393, 1107, 3139, 8953, 25653, 73789

mov $4,$0
mov $1,1
lpb $0
  mov $2,$4
  bin $2,$0
  mov $3,$4
  sub $3,$0
  bin $3,$0
  mul $2,$3
  add $1,$2
  sub $0,1
lpe
mov $0,$1
