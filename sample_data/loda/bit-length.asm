; How many bits it takes to write n.
; From n = 1: 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 5

#offset 1

log $0,2
add $0,1
