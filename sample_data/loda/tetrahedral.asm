; Oranges in a three-sided pile of n layers.
; From n = 0: 0, 1, 4, 10, 20, 35, 56, 84, 120, 165, 220, 286, 364, 455

add $0,2
bin $0,3
