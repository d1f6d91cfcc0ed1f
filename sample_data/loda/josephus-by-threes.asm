; Who is left when every third one of n people in a ring steps out.
; From n = 1: 1, 2, 2, 1, 4, 1, 4, 7, 1, 4, 7, 10, 13, 2, 5, 8, 11, 14, 17

#offset 1

lpb $0
  sub $0,1
  add $2,1
  add $1,3
  mod $1,$2
lpe
mov $0,$1
add $0,1
