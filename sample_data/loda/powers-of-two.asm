; Subsets of a set with n members.
; From n = 0: 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096

mov $1,2
pow $1,$0
mov $0,$1
