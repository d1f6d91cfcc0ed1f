; One 1, two 2s, three 3s, and so on.
; From n = 1: 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 5, 6, 6, 6, 6, 6

#offset 1

mul $0,8
nrt $0,2
add $0,1
div $0,2
