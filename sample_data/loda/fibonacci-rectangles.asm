; The product of two neighbouring Fibonacci numbers.
; From n = 0: 0, 1, 2, 6, 15, 40, 104, 273, 714, 1870, 4895, 12816, 33552

mov $1,$0
add $1,1
seq $1,45
seq $0,45
mul $0,$1
