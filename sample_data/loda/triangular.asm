; Dots in a triangle of n rows.
; From n = 0: 0, 1, 3, 6, 10, 15, 21, 28, 36, 45, 55, 66, 78, 91, 105, 120

add $0,1
bin $0,2
