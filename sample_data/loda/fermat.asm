; Two to the power 2^n, plus one.
; From n = 0: 3, 5, 17, 257, 65537, 4294967297, 18446744073709551617

mov $1,2
lpb $0
  sub $0,1
  mul $1,$1
lpe
mov $0,$1
add $0,1
