; Diagonals of a polygon with n corners.
; From n = 3: 0, 2, 5, 9, 14, 20, 27, 35, 44, 54, 65, 77, 90, 104, 119

#offset 3

sub $0,1
bin $0,2
sub $0,1
