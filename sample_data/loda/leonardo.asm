; Calls made by the naive recursion for the n-th Fibonacci number.
; From n = 0: 1, 1, 3, 5, 9, 15, 25, 41, 67, 109, 177, 287, 465, 753, 1219

add $0,1
seq $0,45
mul $0,2
sub $0,1
