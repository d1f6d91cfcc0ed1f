; Graphs on n labelled points.
; From n = 0: 1, 1, 2, 8, 64, 1024, 32768, 2097152, 268435456, 68719476736

bin $0,2
mov $1,2
pow $1,$0
mov $0,$1
