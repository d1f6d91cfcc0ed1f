; Which disc moves at step n of the Tower of Hanoi.
; From n = 1: 1, 2, 1, 3, 1, 2, 1, 4, 1, 2, 1, 3, 1, 2, 1, 5, 1, 2, 1, 3

#offset 1

lex $0,2
add $0,1
