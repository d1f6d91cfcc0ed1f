; The first n cubes, added up.
; From n = 0: 0, 1, 9, 36, 100, 225, 441, 784, 1296, 2025, 3025, 4356

add $0,1
bin $0,2
pow $0,2
