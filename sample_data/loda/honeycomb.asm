; Cells of a honeycomb within n steps of one cell.
; From n = 0: 1, 7, 19, 37, 61, 91, 127, 169, 217, 271, 331, 397, 469, 547

add $0,1
bin $0,2
mul $0,6
add $0,1
