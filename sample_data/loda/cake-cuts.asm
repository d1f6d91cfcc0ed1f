; The most pieces that n flat cuts make of a cake.
; From n = 0: 1, 2, 4, 8, 15, 26, 42, 64, 93, 130, 176, 232, 299, 378, 470

add $0,1
mov $1,$0
bin $1,3
add $0,$1
