	.text
	.syntax unified
	.eabi_attribute	67, "2.09"	@ Tag_conformance
	.eabi_attribute	6, 10	@ Tag_CPU_arch
	.eabi_attribute	7, 65	@ Tag_CPU_arch_profile
	.eabi_attribute	8, 1	@ Tag_ARM_ISA_use
	.eabi_attribute	9, 2	@ Tag_THUMB_ISA_use
	.fpu	vfpv3-d16
	.eabi_attribute	34, 1	@ Tag_CPU_unaligned_access
	.eabi_attribute	15, 1	@ Tag_ABI_PCS_RW_data
	.eabi_attribute	16, 1	@ Tag_ABI_PCS_RO_data
	.eabi_attribute	17, 2	@ Tag_ABI_PCS_GOT_use
	.eabi_attribute	20, 1	@ Tag_ABI_FP_denormal
	.eabi_attribute	21, 0	@ Tag_ABI_FP_exceptions
	.eabi_attribute	23, 3	@ Tag_ABI_FP_number_model
	.eabi_attribute	24, 1	@ Tag_ABI_align_needed
	.eabi_attribute	25, 1	@ Tag_ABI_align_preserved
	.eabi_attribute	28, 1	@ Tag_ABI_VFP_args
	.eabi_attribute	38, 1	@ Tag_ABI_FP_16bit_format
	.eabi_attribute	18, 4	@ Tag_ABI_PCS_wchar_t
	.eabi_attribute	26, 2	@ Tag_ABI_enum_size
	.eabi_attribute	14, 0	@ Tag_ABI_PCS_R9_use
	.file	"calls.c"
	.globl	tally                           @ -- Begin function tally
	.p2align	2
	.type	tally,%function
	.code	32                              @ @tally
tally:
	.fnstart
@ %bb.0:
	ldr	r1, .LCPI0_0
.LPC0_0:
	add	r1, pc, r1
	ldrb	r0, [r0]
	and	r2, r0, #63
	ldr	r0, [r1, r2, lsl #2]
	add	r0, r0, #1696
	add	r0, r0, #98304
	str	r0, [r1, r2, lsl #2]
	bx	lr
	.p2align	2
@ %bb.1:
.LCPI0_0:
	.long	totals-(.LPC0_0+8)
.Lfunc_end0:
	.size	tally, .Lfunc_end0-tally
	.cantunwind
	.fnend
                                        @ -- End function
	.globl	report                          @ -- Begin function report
	.p2align	2
	.type	report,%function
	.code	32                              @ @report
report:
	.fnstart
@ %bb.0:
	.save	{r4, r5, r6, lr}
	push	{r4, r5, r6, lr}
	mov	r5, r0
	bl	GetTickCount
	mov	r4, r0
	ldr	r0, [r5]
	cmp	r0, #0
	beq	.LBB1_3
@ %bb.1:
	add	r6, r5, #4
.LBB1_2:                                @ =>This Inner Loop Header: Depth=1
	bl	strlen
	mov	r5, r0
	ldr	r0, [r6, #-4]
	bl	tally
	add	r4, r5, r4
	ldr	r0, [r6], #4
	cmp	r0, #0
	bne	.LBB1_2
.LBB1_3:
	mov	r0, r4
	bl	malloc
	bl	puts
	pop	{r4, r5, r6, pc}
.Lfunc_end1:
	.size	report, .Lfunc_end1-report
	.cantunwind
	.fnend
                                        @ -- End function
	.type	totals,%object                  @ @totals
	.local	totals
	.comm	totals,256,4
	.section	".note.GNU-stack","",%progbits
	.eabi_attribute	30, 1	@ Tag_ABI_optimization_goals
