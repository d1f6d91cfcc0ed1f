; Cells in a grid of n by n+1.
; From n = 0: 0, 2, 6, 12, 20, 30, 42, 56, 72, 90, 110, 132, 156, 182, 210

fac $0,2
