	.text
	.file	"calls.c"
	.globl	tally                           # -- Begin function tally
	.p2align	4, 0x90
	.type	tally,@function
tally:                                  # @tally
	.cfi_startproc
# %bb.0:
	movzbl	(%rdi), %ecx
	andl	$63, %ecx
	leaq	totals(%rip), %rdx
	movl	$100000, %eax                   # imm = 0x186A0
	addl	(%rdx,%rcx,4), %eax
	movl	%eax, (%rdx,%rcx,4)
	retq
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
	pushq	%r14
	.cfi_def_cfa_offset 16
	pushq	%rbx
	.cfi_def_cfa_offset 24
	pushq	%rax
	.cfi_def_cfa_offset 32
	.cfi_offset %rbx, -24
	.cfi_offset %r14, -16
	movq	%rdi, %rbx
	callq	GetTickCount@PLT
	movl	%eax, %r14d
	movq	(%rbx), %rdi
	testq	%rdi, %rdi
	je	.LBB1_3
# %bb.1:
	addq	$8, %rbx
	.p2align	4, 0x90
.LBB1_2:                                # =>This Inner Loop Header: Depth=1
	callq	strlen@PLT
	addq	%rax, %r14
	movq	-8(%rbx), %rdi
	callq	tally@PLT
	movq	(%rbx), %rdi
	addq	$8, %rbx
	testq	%rdi, %rdi
	jne	.LBB1_2
.LBB1_3:
	movq	%r14, %rdi
	callq	malloc@PLT
	movq	%rax, %rdi
	callq	puts@PLT
	addq	$8, %rsp
	.cfi_def_cfa_offset 24
	popq	%rbx
	.cfi_def_cfa_offset 16
	popq	%r14
	.cfi_def_cfa_offset 8
	retq
.Lfunc_end1:
	.size	report, .Lfunc_end1-report
	.cfi_endproc
                                        # -- End function
	.type	totals,@object                  # @totals
	.local	totals
	.comm	totals,256,16
	.section	".note.GNU-stack","",@progbits
