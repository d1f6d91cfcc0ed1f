	.text
	.file	"calls.c"
	.globl	tally                           # -- Begin function tally
	.p2align	4, 0x90
	.type	tally,@function
tally:                                  # @tally
	.cfi_startproc
# %bb.0:
	calll	.L0$pb
	.cfi_adjust_cfa_offset 4
.L0$pb:
	popl	%ecx
	.cfi_adjust_cfa_offset -4
.Ltmp0:
	addl	$_GLOBAL_OFFSET_TABLE_+(.Ltmp0-.L0$pb), %ecx
	movl	4(%esp), %eax
	movzbl	(%eax), %edx
	andl	$63, %edx
	movl	$100000, %eax                   # imm = 0x186A0
	addl	totals@GOTOFF(%ecx,%edx,4), %eax
	movl	%eax, totals@GOTOFF(%ecx,%edx,4)
	retl
.Lfunc_end0:
	.size	tally, .Lfunc_end0-tally
	.cfi_endproc
                                        # -- End function
	.globl	report                          # -- Begin function report
	.p2align	4, 0x90
	.type	report,@function
report:                                 # @report
	.cfi_startproc
# %bb.0:
	pushl	%ebx
	.cfi_def_cfa_offset 8
	pushl	%edi
	.cfi_def_cfa_offset 12
	pushl	%esi
	.cfi_def_cfa_offset 16
	subl	$16, %esp
	.cfi_def_cfa_offset 32
	.cfi_offset %esi, -16
	.cfi_offset %edi, -12
	.cfi_offset %ebx, -8
	calll	.L1$pb
	.cfi_adjust_cfa_offset 4
.L1$pb:
	popl	%ebx
	.cfi_adjust_cfa_offset -4
.Ltmp1:
	addl	$_GLOBAL_OFFSET_TABLE_+(.Ltmp1-.L1$pb), %ebx
	movl	32(%esp), %edi
	calll	GetTickCount@PLT
	movl	%eax, %esi
	movl	(%edi), %eax
	testl	%eax, %eax
	je	.LBB1_3
# %bb.1:
	addl	$4, %edi
	.p2align	4, 0x90
.LBB1_2:                                # =>This Inner Loop Header: Depth=1
	movl	%eax, (%esp)
	calll	strlen@PLT
	addl	%eax, %esi
	movl	-4(%edi), %eax
	movl	%eax, (%esp)
	calll	tally@PLT
	movl	(%edi), %eax
	addl	$4, %edi
	testl	%eax, %eax
	jne	.LBB1_2
.LBB1_3:
	movl	%esi, (%esp)
	calll	malloc@PLT
	movl	%eax, (%esp)
	calll	puts@PLT
	addl	$16, %esp
	.cfi_def_cfa_offset 16
	popl	%esi
	.cfi_def_cfa_offset 12
	popl	%edi
	.cfi_def_cfa_offset 8
	popl	%ebx
	.cfi_def_cfa_offset 4
	retl
.Lfunc_end1:
	.size	report, .Lfunc_end1-report
	.cfi_endproc
                                        # -- End function
	.type	totals,@object                  # @totals
	.local	totals
	.comm	totals,256,4
	.section	".note.GNU-stack","",@progbits
