; Zeros at the end of n factorial.
; From n = 0: 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3

lpb $0
  div $0,5
  add $1,$0
lpe
mov $0,$1
