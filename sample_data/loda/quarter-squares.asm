; The largest product of two whole numbers that add up to n.
; From n = 0: 0, 0, 1, 2, 4, 6, 9, 12, 16, 20, 25, 30, 36, 42, 49, 56, 64

pow $0,2
div $0,4
