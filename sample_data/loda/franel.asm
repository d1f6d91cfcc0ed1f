; The cubes of row n of Pascal's triangle, added up.
; From n = 0: 1, 2, 10, 56, 346, 2252, 15184, 104960, 739162, 5280932

mov $3,$0
add $0,1
lpb $0
  sub $0,1
  mov $2,$3
  bin $2,$0
  pow $2,3
  add $1,$2
lpe
mov $0,$1
