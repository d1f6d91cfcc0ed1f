	.text
	.abicalls
	.section	.mdebug.abi64,"",@progbits
	.nan	legacy
	.text
	.file	"calls.c"
	.globl	tally                           # -- Begin function tally
	.p2align	3
	.type	tally,@function
	.set	nomicromips
	.set	nomips16
	.ent	tally
tally:                                  # @tally
	.frame	$sp,0,$ra
	.mask 	0x00000000,0
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	.set	noat
# %bb.0:
	lui	$1, %hi(%neg(%gp_rel(tally)))
	daddu	$1, $1, $25
	daddiu	$1, $1, %lo(%neg(%gp_rel(tally)))
	ld	$1, %got_page(totals)($1)
	daddiu	$1, $1, %got_ofst(totals)
	lbu	$2, 0($4)
	andi	$2, $2, 63
	dsll	$2, $2, 2
	daddu	$1, $1, $2
	lw	$2, 0($1)
	lui	$3, 1
	ori	$3, $3, 34464
	addu	$2, $2, $3
	jr	$ra
	sw	$2, 0($1)
	.set	at
	.set	macro
	.set	reorder
	.end	tally
.Lfunc_end0:
	.size	tally, .Lfunc_end0-tally
                                        # -- End function
	.globl	report                          # -- Begin function report
	.p2align	3
	.type	report,@function
	.set	nomicromips
	.set	nomips16
	.ent	report
report:                                 # @report
	.frame	$sp,48,$ra
	.mask 	0x00000000,0
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	.set	noat
# %bb.0:
	daddiu	$sp, $sp, -48
	sd	$ra, 40($sp)                    # 8-byte Folded Spill
	sd	$gp, 32($sp)                    # 8-byte Folded Spill
	sd	$18, 24($sp)                    # 8-byte Folded Spill
	sd	$17, 16($sp)                    # 8-byte Folded Spill
	sd	$16, 8($sp)                     # 8-byte Folded Spill
	lui	$1, %hi(%neg(%gp_rel(report)))
	daddu	$1, $1, $25
	daddiu	$gp, $1, %lo(%neg(%gp_rel(report)))
	ld	$25, %call16(GetTickCount)($gp)
	.reloc .Ltmp0, R_MIPS_JALR, GetTickCount
.Ltmp0:
	jalr	$25
	move	$17, $4
	ld	$4, 0($17)
	beqz	$4, .LBB1_3
	dext $16, $2, 0, 32
# %bb.1:
	daddiu	$18, $17, 8
.LBB1_2:                                # =>This Inner Loop Header: Depth=1
	ld	$25, %call16(strlen)($gp)
	.reloc .Ltmp1, R_MIPS_JALR, strlen
.Ltmp1:
	jalr	$25
	nop
	ld	$4, -8($18)
	ld	$25, %call16(tally)($gp)
	.reloc .Ltmp2, R_MIPS_JALR, tally
.Ltmp2:
	jalr	$25
	move	$17, $2
	daddu	$16, $17, $16
	daddiu	$1, $18, 8
	ld	$4, 0($18)
	bnez	$4, .LBB1_2
	move	$18, $1
.LBB1_3:
	ld	$25, %call16(malloc)($gp)
	.reloc .Ltmp3, R_MIPS_JALR, malloc
.Ltmp3:
	jalr	$25
	move	$4, $16
	ld	$25, %call16(puts)($gp)
	.reloc .Ltmp4, R_MIPS_JALR, puts
.Ltmp4:
	jalr	$25
	move	$4, $2
	sll	$2, $2, 0
	ld	$16, 8($sp)                     # 8-byte Folded Reload
	ld	$17, 16($sp)                    # 8-byte Folded Reload
	ld	$18, 24($sp)                    # 8-byte Folded Reload
	ld	$gp, 32($sp)                    # 8-byte Folded Reload
	ld	$ra, 40($sp)                    # 8-byte Folded Reload
	jr	$ra
	daddiu	$sp, $sp, 48
	.set	at
	.set	macro
	.set	reorder
	.end	report
.Lfunc_end1:
	.size	report, .Lfunc_end1-report
                                        # -- End function
	.type	totals,@object                  # @totals
	.local	totals
	.comm	totals,256,4
	.section	".note.GNU-stack","",@progbits
	.text
