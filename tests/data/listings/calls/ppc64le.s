	.text
	.abiversion 2
	.file	"calls.c"
	.globl	tally                           # -- Begin function tally
	.p2align	4
	.type	tally,@function
tally:                                  # @tally
.Lfunc_begin0:
	.cfi_startproc
.Lfunc_gep0:
	addis 2, 12, .TOC.-.Lfunc_gep0@ha
	addi 2, 2, .TOC.-.Lfunc_gep0@l
.Lfunc_lep0:
	.localentry	tally, .Lfunc_lep0-.Lfunc_gep0
# %bb.0:
	lbz 3, 0(3)
	addis 4, 2, totals@toc@ha
	addi 4, 4, totals@toc@l
	rlwinm 5, 3, 2, 24, 29
	lwzx 3, 4, 5
	addi 3, 3, -31072
	addis 6, 3, 2
	extsw 3, 6
	stwx 6, 4, 5
	blr
	.long	0
	.quad	0
.Lfunc_end0:
	.size	tally, .Lfunc_end0-.Lfunc_begin0
	.cfi_endproc
                                        # -- End function
	.globl	report                          # -- Begin function report
	.p2align	4
	.type	report,@function
report:                                 # @report
.Lfunc_begin1:
	.cfi_startproc
.Lfunc_gep1:
	addis 2, 12, .TOC.-.Lfunc_gep1@ha
	addi 2, 2, .TOC.-.Lfunc_gep1@l
.Lfunc_lep1:
	.localentry	report, .Lfunc_lep1-.Lfunc_gep1
# %bb.0:
	mflr 0
	.cfi_def_cfa_offset 64
	.cfi_offset lr, 16
	.cfi_offset r29, -24
	.cfi_offset r30, -16
	std 29, -24(1)                          # 8-byte Folded Spill
	std 30, -16(1)                          # 8-byte Folded Spill
	std 0, 16(1)
	stdu 1, -64(1)
	mr	29, 3
	bl GetTickCount
	nop
	ld 4, 0(29)
	mr	30, 3
	cmpldi	4, 0
	beq	0, .LBB1_3
# %bb.1:
	addi 29, 29, -8
	.p2align	4
.LBB1_2:                                # =>This Inner Loop Header: Depth=1
	mr	3, 4
	bl strlen
	nop
	ldu 4, 8(29)
	add 30, 3, 30
	mr	3, 4
	bl tally
	nop
	ld 4, 8(29)
	cmpldi	4, 0
	bne	0, .LBB1_2
.LBB1_3:
	mr	3, 30
	bl malloc
	nop
	bl puts
	nop
	addi 1, 1, 64
	ld 0, 16(1)
	ld 30, -16(1)                           # 8-byte Folded Reload
	ld 29, -24(1)                           # 8-byte Folded Reload
	mtlr 0
	blr
	.long	0
	.quad	0
.Lfunc_end1:
	.size	report, .Lfunc_end1-.Lfunc_begin1
	.cfi_endproc
                                        # -- End function
	.type	totals,@object                  # @totals
	.lcomm	totals,256,4
	.section	".note.GNU-stack","",@progbits
