; n^2 + n + 41, which is prime for every n below 40.
; From n = 0: 41, 43, 47, 53, 61, 71, 83, 97, 113, 131, 151, 173, 197, 223

mov $1,$0
pow $0,2
add $0,$1
add $0,41
