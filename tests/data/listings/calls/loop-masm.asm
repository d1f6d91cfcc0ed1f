; MASM
EXTERN puts:PROC
.code
count PROC
        mov ecx, 1010b
again:  dec ecx             ; until zero
        jnz again
        mov rax, 1122334455667788h
        call puts
        ret
count ENDP
END
