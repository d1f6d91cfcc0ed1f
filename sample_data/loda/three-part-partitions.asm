; Ways to write n as a sum of three positive parts, in any order.
; From n = 0: 0, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 10, 12, 14, 16, 19, 21, 24

pow $0,2
add $0,6
div $0,12
