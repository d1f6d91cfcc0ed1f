; 1 for a left turn and 0 for a right turn along a strip folded in half again and again.
; From n = 1: 1, 1, 0, 1, 1, 0, 0, 1, 1, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0, 1

#offset 1

dir $0,2
mod $0,4
leq $0,1
