; NASM
section .text
global count
extern puts
count:  mov ecx, 1010b
.again: dec ecx             ; until zero
        jnz .again
        mov rax, 0x1122334455667788
        call puts
        ret
