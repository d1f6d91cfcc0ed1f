; Ways to split n people into three teams, none empty.
; From n = 1: 0, 0, 1, 6, 25, 90, 301, 966, 3025, 9330, 28501, 86526

#offset 1

mov $1,3
pow $1,$0
mov $2,2
pow $2,$0
mul $2,3
sub $1,$2
add $1,3
div $1,6
mov $0,$1
