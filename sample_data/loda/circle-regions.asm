; The most regions made by all chords between n points of a circle.
; From n = 1: 1, 2, 4, 8, 16, 31, 57, 99, 163, 256, 386, 562, 794, 1093

#offset 1

mov $1,$0
bin $1,4
bin $0,2
add $0,$1
add $0,1
