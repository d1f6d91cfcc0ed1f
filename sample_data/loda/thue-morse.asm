; 1 if an odd number of the bits of n are set, else 0.
; From n = 0: 0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1

dgs $0,2
mod $0,2
