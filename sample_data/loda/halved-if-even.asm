; The denominator of 2/n in lowest terms.
; From n = 1: 1, 1, 3, 2, 5, 3, 7, 4, 9, 5, 11, 6, 13, 7, 15, 8, 17, 9, 19

#offset 1

dif $0,2
