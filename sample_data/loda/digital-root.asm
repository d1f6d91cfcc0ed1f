; What is left when the digits of n are added up again and again.
; From n = 1: 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2

#offset 1

dgr $0,10
