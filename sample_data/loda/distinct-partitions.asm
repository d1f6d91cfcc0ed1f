; Ways to write n as a sum of different parts.
; From n = 0: 1, 1, 1, 2, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 27, 32, 38

mov $8,1
mov $1,$0
lpb $1
  mov $2,$0
  sub $2,$1
  add $2,1
  lpb $2
    mov $3,$2
    add $3,7
    mov $4,$3
    add $4,$1
    add $$4,$$3
    sub $2,1
  lpe
  sub $1,1
lpe
add $0,8
mov $0,$$0
