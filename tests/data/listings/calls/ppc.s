	.text
	.section	.got2,"aw",@progbits
.Ltmp0:
.set .LTOC, .Ltmp0+32768
	.text
	.file	"calls.c"
	.globl	tally                           # -- Begin function tally
	.p2align	2
	.type	tally,@function
.L0$poff:                               # @tally
	.long	.LTOC-.L0$pb
tally:
.Lfunc_begin0:
	.cfi_startproc
# %bb.0:
	mflr 0
	stw 0, 4(1)
	stwu 1, -16(1)
	stw 30, 8(1)
	.cfi_def_cfa_offset 16
	.cfi_offset r30, -8
	.cfi_offset lr, 4
	bl .L0$pb
.L0$pb:
	mflr 30
	lwz 4, .L0$poff-.L0$pb(30)
	add 30, 4, 30
	lbz 3, 0(3)
	lwz 4, .LC0-.LTOC(30)
	rlwinm 5, 3, 2, 24, 29
	lwzx 3, 4, 5
	addi 3, 3, -31072
	addis 3, 3, 2
	stwx 3, 4, 5
	lwz 0, 20(1)
	lwz 30, 8(1)
	addi 1, 1, 16
	mtlr 0
	blr
.Lfunc_end0:
	.size	tally, .Lfunc_end0-.Lfunc_begin0
	.cfi_endproc
                                        # -- End function
	.globl	report                          # -- Begin function report
	.p2align	2
	.type	report,@function
report:                                 # @report
.Lfunc_begin1:
	.cfi_startproc
# %bb.0:
	mflr 0
	stw 0, 4(1)
	stwu 1, -32(1)
	.cfi_def_cfa_offset 32
	.cfi_offset lr, 4
	.cfi_offset r28, -16
	.cfi_offset r29, -12
	stw 28, 16(1)                           # 4-byte Folded Spill
	mr	28, 3
	stw 29, 20(1)                           # 4-byte Folded Spill
	bl GetTickCount@PLT
	lwz 4, 0(28)
	mr	29, 3
	cmplwi	4, 0
	beq	0, .LBB1_3
# %bb.1:
	addi 28, 28, -4
.LBB1_2:                                # =>This Inner Loop Header: Depth=1
	mr	3, 4
	bl strlen@PLT
	lwzu 4, 4(28)
	add 29, 3, 29
	mr	3, 4
	bl tally@PLT
	lwz 4, 4(28)
	cmplwi	4, 0
	bne	0, .LBB1_2
.LBB1_3:
	mr	3, 29
	bl malloc@PLT
	bl puts@PLT
	lwz 29, 20(1)                           # 4-byte Folded Reload
	lwz 28, 16(1)                           # 4-byte Folded Reload
	lwz 0, 36(1)
	addi 1, 1, 32
	mtlr 0
	blr
.Lfunc_end1:
	.size	report, .Lfunc_end1-.Lfunc_begin1
	.cfi_endproc
                                        # -- End function
	.type	totals,@object                  # @totals
	.lcomm	totals,256,4
	.section	".note.GNU-stack","",@progbits
	.section	.got2,"aw",@progbits
	.p2align	2
.LC0:
	.long	totals
