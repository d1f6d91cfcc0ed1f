; The whole number nearest to a third of 2^n.
; From n = 0: 0, 1, 1, 3, 5, 11, 21, 43, 85, 171, 341, 683, 1365, 2731

mov $1,2
pow $1,$0
add $1,1
div $1,3
mov $0,$1
