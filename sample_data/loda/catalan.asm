; Ways to nest n pairs of brackets.
; From n = 0: 1, 1, 2, 5, 14, 42, 132, 429, 1430, 4862, 16796, 58786

mov $1,$0
mul $0,2
bin $0,$1
add $1,1
div $0,$1
