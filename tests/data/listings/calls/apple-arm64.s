	.section	__TEXT,__text,regular,pure_instructions
	.build_version macos, 11, 0
	.globl	_tally                          ; -- Begin function tally
	.p2align	2
_tally:                                 ; @tally
	.cfi_startproc
; %bb.0:
	ldrb	w8, [x0]
	and	x8, x8, #0x3f
	lsl	x8, x8, #2
Lloh0:
	adrp	x9, _totals@PAGE
Lloh1:
	add	x9, x9, _totals@PAGEOFF
	ldr	w10, [x9, x8]
	add	w10, w10, #24, lsl #12          ; =98304
	add	w0, w10, #1696
	str	w0, [x9, x8]
	ret
	.loh AdrpAdd	Lloh0, Lloh1
	.cfi_endproc
                                        ; -- End function
	.globl	_report                         ; -- Begin function report
	.p2align	2
_report:                                ; @report
	.cfi_startproc
; %bb.0:
	stp	x20, x19, [sp, #-32]!           ; 16-byte Folded Spill
	stp	x29, x30, [sp, #16]             ; 16-byte Folded Spill
	add	x29, sp, #16
	.cfi_def_cfa w29, 16
	.cfi_offset w30, -8
	.cfi_offset w29, -16
	.cfi_offset w19, -24
	.cfi_offset w20, -32
	mov	x20, x0
	bl	_GetTickCount
	mov	w19, w0
	ldr	x0, [x20]
	cbz	x0, LBB1_3
; %bb.1:
	add	x20, x20, #8
LBB1_2:                                 ; =>This Inner Loop Header: Depth=1
	bl	_strlen
	add	x19, x0, x19
	ldur	x0, [x20, #-8]
	bl	_tally
	ldr	x0, [x20], #8
	cbnz	x0, LBB1_2
LBB1_3:
	mov	x0, x19
	bl	_malloc
	bl	_puts
	ldp	x29, x30, [sp, #16]             ; 16-byte Folded Reload
	ldp	x20, x19, [sp], #32             ; 16-byte Folded Reload
	ret
	.cfi_endproc
                                        ; -- End function
.zerofill __DATA,__bss,_totals,256,2    ; @totals
.subsections_via_symbols
