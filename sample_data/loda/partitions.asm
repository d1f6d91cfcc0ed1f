; Ways to write n as a sum, in any order.
; From n = 0: 1, 1, 2, 3, 5, 7, 11, 15, 22, 30, 42, 56, 77, 101, 135, 176

mov $10,1 ; the table of counts starts here
mov $1,$0
lpb $1
  mov $2,$0
  sub $2,$1
  add $2,1
  mov $3,10
  lpb $2
    mov $4,$3
    add $4,$1
    add $$4,$$3
    add $3,1
    sub $2,1
  lpe
  sub $1,1
lpe
add $0,10
mov $0,$$0
