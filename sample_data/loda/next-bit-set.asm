; n with its lowest clear bit set.
; From n = 0: 1, 3, 3, 7, 5, 7, 7, 15, 9, 11, 11, 15, 13, 15, 15, 31, 17

mov $1,$0
add $1,1
bor $0,$1
