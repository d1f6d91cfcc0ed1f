; Ways to split n people into two teams, neither empty.
; From n = 1: 0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 2047, 4095

#offset 1

sub $0,1
mov $1,2
pow $1,$0
mov $0,$1
sub $0,1
