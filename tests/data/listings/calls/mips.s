	.text
	.abicalls
	.section	.mdebug.abi32,"",@progbits
	.nan	legacy
	.module	fp=xx
	.module	nooddspreg
	.text
	.file	"calls.c"
	.globl	tally                           # -- Begin function tally
	.p2align	2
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
	lui	$2, %hi(_gp_disp)
	addiu	$2, $2, %lo(_gp_disp)
	addu	$1, $2, $25
	lw	$1, %got(totals)($1)
	addiu	$1, $1, %lo(totals)
	lbu	$2, 0($4)
	andi	$2, $2, 63
	sll	$2, $2, 2
	addu	$1, $1, $2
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
$func_end0:
	.size	tally, ($func_end0)-tally
                                        # -- End function
	.globl	report                          # -- Begin function report
	.p2align	2
	.type	report,@function
	.set	nomicromips
	.set	nomips16
	.ent	report
report:                                 # @report
	.frame	$sp,40,$ra
	.mask 	0x800f0000,-4
	.fmask	0x00000000,0
	.set	noreorder
	.set	nomacro
	.set	noat
# %bb.0:
	lui	$2, %hi(_gp_disp)
	addiu	$2, $2, %lo(_gp_disp)
	addiu	$sp, $sp, -40
	sw	$ra, 36($sp)                    # 4-byte Folded Spill
	sw	$19, 32($sp)                    # 4-byte Folded Spill
	sw	$18, 28($sp)                    # 4-byte Folded Spill
	sw	$17, 24($sp)                    # 4-byte Folded Spill
	sw	$16, 20($sp)                    # 4-byte Folded Spill
	addu	$16, $2, $25
	move	$18, $4
	lw	$25, %call16(GetTickCount)($16)
	.reloc ($tmp0), R_MIPS_JALR, GetTickCount
$tmp0:
	jalr	$25
	move	$gp, $16
	lw	$4, 0($18)
	beqz	$4, $BB1_3
	move	$17, $2
# %bb.1:
	addiu	$19, $18, 4
$BB1_2:                                 # =>This Inner Loop Header: Depth=1
	lw	$25, %call16(strlen)($16)
	.reloc ($tmp1), R_MIPS_JALR, strlen
$tmp1:
	jalr	$25
	move	$gp, $16
	move	$18, $2
	lw	$4, -4($19)
	lw	$25, %call16(tally)($16)
	.reloc ($tmp2), R_MIPS_JALR, tally
$tmp2:
	jalr	$25
	move	$gp, $16
	addu	$17, $18, $17
	addiu	$1, $19, 4
	lw	$4, 0($19)
	bnez	$4, $BB1_2
	move	$19, $1
$BB1_3:
	lw	$25, %call16(malloc)($16)
	move	$4, $17
	.reloc ($tmp3), R_MIPS_JALR, malloc
$tmp3:
	jalr	$25
	move	$gp, $16
	move	$4, $2
	lw	$25, %call16(puts)($16)
	.reloc ($tmp4), R_MIPS_JALR, puts
$tmp4:
	jalr	$25
	move	$gp, $16
	lw	$16, 20($sp)                    # 4-byte Folded Reload
	lw	$17, 24($sp)                    # 4-byte Folded Reload
	lw	$18, 28($sp)                    # 4-byte Folded Reload
	lw	$19, 32($sp)                    # 4-byte Folded Reload
	lw	$ra, 36($sp)                    # 4-byte Folded Reload
	jr	$ra
	addiu	$sp, $sp, 40
	.set	at
	.set	macro
	.set	reorder
	.end	report
$func_end1:
	.size	report, ($func_end1)-report
                                        # -- End function
	.type	totals,@object                  # @totals
	.local	totals
	.comm	totals,256,4
	.section	".note.GNU-stack","",@progbits
	.text
