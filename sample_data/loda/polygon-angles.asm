; The inner angles of a polygon with n corners, added up in degrees.
; From n = 3: 180, 360, 540, 720, 900, 1080, 1260, 1440, 1620, 1800, 1980

#offset 3

sub $0,2
mul $0,180
