; Necklaces of n beads in two colours, which may be turned but not flipped.
; From n = 1: 2, 3, 4, 6, 8, 14, 20, 36, 60, 108, 188, 352, 632, 1182

#offset 1

mov $1,$0
lpb $1
  mov $2,$0
  gcd $2,$1
  mov $3,2
  pow $3,$2
  add $4,$3
  sub $1,1
lpe
div $4,$0
mov $0,$4
