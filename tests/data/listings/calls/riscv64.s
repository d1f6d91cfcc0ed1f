	.text
	.attribute	4, 16
	.attribute	5, "rv64i2p0_m2p0_a2p0_f2p0_d2p0_c2p0"
	.file	"calls.c"
	.globl	tally                           # -- Begin function tally
	.p2align	1
	.type	tally,@function
tally:                                  # @tally
# %bb.0:
	lbu	a0, 0(a0)
	andi	a0, a0, 63
	slli	a0, a0, 2
.LBB0_1:                                # Label of block must be emitted
	auipc	a1, %pcrel_hi(totals)
	addi	a1, a1, %pcrel_lo(.LBB0_1)
	add	a1, a1, a0
	lw	a0, 0(a1)
	lui	a2, 24
	addiw	a2, a2, 1696
	addw	a0, a0, a2
	sw	a0, 0(a1)
	ret
.Lfunc_end0:
	.size	tally, .Lfunc_end0-tally
                                        # -- End function
	.globl	report                          # -- Begin function report
	.p2align	1
	.type	report,@function
report:                                 # @report
# %bb.0:
	addi	sp, sp, -32
	sd	ra, 24(sp)                      # 8-byte Folded Spill
	sd	s0, 16(sp)                      # 8-byte Folded Spill
	sd	s1, 8(sp)                       # 8-byte Folded Spill
	mv	s1, a0
	call	GetTickCount@plt
	ld	a1, 0(s1)
	slli	a0, a0, 32
	srli	s0, a0, 32
	beqz	a1, .LBB1_3
# %bb.1:
	addi	s1, s1, 8
.LBB1_2:                                # =>This Inner Loop Header: Depth=1
	mv	a0, a1
	call	strlen@plt
	ld	a1, -8(s1)
	add	s0, s0, a0
	mv	a0, a1
	call	tally@plt
	ld	a1, 0(s1)
	addi	s1, s1, 8
	bnez	a1, .LBB1_2
.LBB1_3:
	mv	a0, s0
	call	malloc@plt
	call	puts@plt
	ld	ra, 24(sp)                      # 8-byte Folded Reload
	ld	s0, 16(sp)                      # 8-byte Folded Reload
	ld	s1, 8(sp)                       # 8-byte Folded Reload
	addi	sp, sp, 32
	ret
.Lfunc_end1:
	.size	report, .Lfunc_end1-report
                                        # -- End function
	.type	totals,@object                  # @totals
	.local	totals
	.comm	totals,256,4
	.section	".note.GNU-stack","",@progbits
