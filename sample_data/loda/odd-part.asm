; n with every factor 2 taken out.
; From n = 1: 1, 1, 3, 1, 5, 3, 7, 1, 9, 5, 11, 3, 13, 7, 15, 1, 17, 9, 19

#offset 1

dir $0,2
