; How many odd numbers divide n.
; From n = 1: 1, 1, 2, 1, 2, 2, 2, 1, 3, 2, 2, 2, 2, 2, 4, 1, 2, 3, 2, 2

#offset 1

dir $0,2
seq $0,5
