	.text
	.file	"calls.c"
	.globl	tally                           // -- Begin function tally
	.p2align	2
	.type	tally,@function
tally:                                  // @tally
	.cfi_startproc
// %bb.0:
	ldrb	w8, [x0]
	adrp	x9, totals
	add	x9, x9, :lo12:totals
	and	x8, x8, #0x3f
	lsl	x8, x8, #2
	ldr	w10, [x9, x8]
	add	w10, w10, #24, lsl #12          // =98304
	add	w0, w10, #1696
	str	w0, [x9, x8]
	ret
.Lfunc_end0:
	.size	tally, .Lfunc_end0-tally
	.cfi_endproc
                                        // -- End function
	.globl	report                          // -- Begin function report
	.p2align	2
	.type	report,@function
report:                                 // @report
	.cfi_startproc
// %bb.0:
	stp	x29, x30, [sp, #-32]!           // 16-byte Folded Spill
	stp	x20, x19, [sp, #16]             // 16-byte Folded Spill
	mov	x29, sp
	.cfi_def_cfa w29, 32
	.cfi_offset w19, -8
	.cfi_offset w20, -16
	.cfi_offset w30, -24
	.cfi_offset w29, -32
	mov	x20, x0
	bl	GetTickCount
	mov	w8, w0
	ldr	x0, [x20]
	mov	w19, w8
	cbz	x0, .LBB1_3
// %bb.1:
	add	x20, x20, #8
.LBB1_2:                                // =>This Inner Loop Header: Depth=1
	bl	strlen
	ldur	x8, [x20, #-8]
	add	x19, x0, x19
	mov	x0, x8
	bl	tally
	ldr	x0, [x20], #8
	cbnz	x0, .LBB1_2
.LBB1_3:
	mov	x0, x19
	bl	malloc
	bl	puts
	ldp	x20, x19, [sp, #16]             // 16-byte Folded Reload
	ldp	x29, x30, [sp], #32             // 16-byte Folded Reload
	ret
.Lfunc_end1:
	.size	report, .Lfunc_end1-report
	.cfi_endproc
                                        // -- End function
	.type	totals,@object                  // @totals
	.local	totals
	.comm	totals,256,4
	.section	".note.GNU-stack","",@progbits
