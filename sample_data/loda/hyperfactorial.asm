; The product of k^k for k up to n.
; From n = 0: 1, 1, 4, 108, 27648, 86400000, 4031078400000

mov $3,1
lpb $0
  mov $2,$0
  pow $2,$0
  mul $3,$2
  sub $0,1
lpe
mov $0,$3
