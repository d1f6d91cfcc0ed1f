; Trees on n labelled points.
; From n = 2: 1, 3, 16, 125, 1296, 16807, 262144, 4782969, 100000000

#offset 2

mov $1,$0
sub $1,2
pow $0,$1
