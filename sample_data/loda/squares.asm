; The area of a square with side n.
; From n = 0: 0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196

pow $0,2
