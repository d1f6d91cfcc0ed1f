; Words of length n in an alphabet of three letters.
; From n = 0: 1, 3, 9, 27, 81, 243, 729, 2187, 6561, 19683, 59049, 177147

mov $1,1
lpb $0
  sub $0,1
  mul $1,3
lpe
mov $0,$1
