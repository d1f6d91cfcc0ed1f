; The side of the largest cube that n blocks can build.
; From n = 0: 0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2

nrt $0,3
