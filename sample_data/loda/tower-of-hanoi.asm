; The fewest moves that shift a tower of n discs.
; From n = 0: 0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 2047, 4095

lpb $0
  mul $1,2 ; move the smaller discs twice
  add $1,1
  sub $0,1
lpe
mov $0,$1
