; Grid points within distance n of the origin.
; From n = 0: 1, 5, 13, 29, 49, 81, 113, 149, 197, 253, 317, 377, 441, 529

mov $4,$0
pow $4,2
lpb $0
  mov $2,$0
  pow $2,2
  mov $3,$4
  sub $3,$2
  nrt $3,2
  add $1,$3
  add $1,1
  sub $0,1
lpe
mul $1,4
add $1,1
mov $0,$1
