; Pairs of squares a knight's move apart on a board of side n.
; From n = 2: 0, 8, 24, 48, 80, 120, 168, 224, 288, 360, 440, 528, 624

#offset 2

sub $0,1
bin $0,2
mul $0,8
