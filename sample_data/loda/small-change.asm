; Ways to pay n with coins of 1, 2 and 5.
; From n = 0: 1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 10, 11, 13, 14, 16, 18, 20, 22

add $0,4
pow $0,2
add $0,10
div $0,20
