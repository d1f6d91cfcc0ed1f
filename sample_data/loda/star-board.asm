; Holes in a six-pointed star board of order n.
; From n = 1: 1, 13, 37, 73, 121, 181, 253, 337, 433, 541, 661, 793, 937

#offset 1

bin $0,2
mul $0,12
add $0,1
