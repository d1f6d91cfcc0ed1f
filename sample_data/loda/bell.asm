; Ways to split n people into any number of teams.
; From n = 0: 1, 1, 2, 5, 15, 52, 203, 877, 4140, 21147, 115975, 678570

mov $10,1 ; a row of Stirling numbers starts here
mov $5,$0
lpb $0
  mov $1,$5
  lpb $1
    mov $2,$1
    add $2,10
    mov $3,$2
    sub $3,1
    mul $$2,$1
    add $$2,$$3
    sub $1,1
  lpe
  mov $10,0
  sub $0,1
lpe
add $5,1
lpb $5
  mov $2,$5
  add $2,9
  add $0,$$2
  sub $5,1
lpe
