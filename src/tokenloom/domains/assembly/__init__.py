"""The assembly domain: machine code from binaries, listings or typed instructions.

One function is one document, and every source is converted to one canonical form (`syntax`).
`binaries` and `executables` find the code in a binary, and `functions` cuts it into functions.
`listings` reads a disassembler's or a compiler's text, in one of the `dialects`. Either way
`documents` gives the prepared text, and has `disassemble` decode any bytes.
"""

import polars as pl

from tokenloom.bundle import SAMPLE_DATA
from tokenloom.domains.assembly.architectures import ARCHITECTURES
from tokenloom.domains.assembly.binaries import read_binary, recognises_binary
from tokenloom.domains.assembly.listings import (
    caveat,
    prepare,
    prepare_code,
    prepare_documents,
    read_listing,
)
from tokenloom.domains.assembly.outline import outline
from tokenloom.domains.assembly.recognition import architecture_of, notations, recognises
from tokenloom.domains.assembly.syntax import NEXT, count_instructions, roles
from tokenloom.domains.domain import Domain, DomainOption, Form

# Examples for the Explore page.
_UNOPTIMISED = """\
push rbp
mov rbp, rsp
sub rsp, 32
mov qword ptr [rbp - 24], rdi
mov dword ptr [rbp - 4], 0
mov rax, qword ptr [rbp - 24]
movzx eax, byte ptr [rax]
xor dword ptr [rbp - 4], eax
imul eax, dword ptr [rbp - 4], 16777619
test eax, eax
leave
ret
"""

_OBJDUMP = """\
0000000000001169 <fill_crc_table>:
    1169:\tbe 00 00 00 00       \tmov    $0x0,%esi
    116e:\t48 8d 3d eb 2e 04 00 \tlea    0x42eeb(%rip),%rdi
    1175:\teb 10                \tjmp    1187 <fill_crc_table+0x1e>
    1177:\t89 04 b7             \tmov    %eax,(%rdi,%rsi,4)
    117a:\t48 83 c6 01          \tadd    $0x1,%rsi
    117e:\t48 81 fe 00 01 00 00 \tcmp    $0x100,%rsi
    1185:\t74 1e                \tje     11a5 <fill_crc_table+0x3c>
    1187:\t89 f0                \tmov    %esi,%eax
    1189:\tba 08 00 00 00       \tmov    $0x8,%edx
    118e:\t89 c1                \tmov    %eax,%ecx
    1190:\td1 e9                \tshr    %ecx
"""

_AARCH64 = """\
stp x29, x30, [sp, #-64]!
mov x2, #0x10000
mov x29, sp
ldr x3, [x3]
stp x19, x20, [sp, #16]
add x20, x20, #0x460
mov x0, x20
ldp x29, x30, [sp], #64
ret
"""


def _to_undertale(texts: pl.Series) -> pl.Series:
    """Join the instructions of each prepared text with `[NEXT]`, as Undertale does."""
    return texts.str.strip_suffix("\n").str.replace_all("\n", NEXT, literal=True)


def _from_undertale(text: str) -> str:
    r"""Convert Undertale's form back to prepared text.

    A final `[NEXT]` is dropped: a dataset's window ends in the break after its last instruction.

    >>> _from_undertale("push rbp [NEXT] ret [NEXT]")
    'push rbp\nret\n'
    """
    if not text or "\n" in text:
        return text
    return text.removesuffix(NEXT.rstrip()).replace(NEXT, "\n") + "\n"


UNDERTALE_FORM = Form(
    name="undertale",
    description="The line ends are then spelled as `[NEXT]` between instructions.",
    to_form=_to_undertale,
    from_form=_from_undertale,
    line_end=NEXT.rstrip(),
)

_OPTIONS = (
    DomainOption("architecture", "For listings that do not state theirs.", tuple(ARCHITECTURES)),
    DomainOption(
        "mask_addresses",
        "Write addresses as ADDR.",
        effect="addresses are masked",
        description="Addresses are replaced by `ADDR`.",
    ),
    DomainOption(
        "labels",
        "Write a branch within a function as je L1, and mark its target.",
        effect="branches go to labels",
        description="A branch within a function goes to a label, such as `L1`, and the line `L1 :` "
        "stands before its target. Labels count from `L0` down the function.",
    ),
    DomainOption(
        "import_names",
        "Write a call to an imported function as call malloc.",
        effect="imports are named",
        description="A call or jump to an imported function shows its name, as in `call malloc`.",
    ),
    DomainOption(
        "mask_numbers",
        "Write integers beyond this size, of either sign, as NUM.",
        effect="large numbers are masked",
        description="Integers beyond ±{} are replaced by `NUM`.",
        minimum=0,
    ),
)

ASSEMBLY = Domain(
    name="assembly",
    title="Assembly",
    unit="instruction",
    boundaries="instruction",
    description=(
        "It was trained on prepared assembly: an instruction a line, in lower case, with numbers "
        "in decimal, no commas, and single spaces between words."
    ),
    sample=SAMPLE_DATA / "assembly",
    sample_summary="Six C programs, compiled for x86-64 and AArch64.",
    starter=SAMPLE_DATA / "starter" / "assembly",
    examples={"x86-64": _UNOPTIMISED, "An objdump listing": _OBJDUMP, "AArch64": _AARCH64},
    card_example="push rbp\nmov rbp rsp\nret\n",
    recognises=recognises,
    prepare=prepare,
    prepare_documents=prepare_documents,
    count_units=count_instructions,
    roles=roles,
    line_per_unit=True,
    holds_out_groups=True,
    outline=outline,
    options=_OPTIONS,
    forms=(UNDERTALE_FORM,),
    text_column="disassembly",
    trusts_text_column=True,
    group_column="binary",
    read_listing=read_listing,
    recognises_binary=recognises_binary,
    read_binary=read_binary,
    prepare_code=prepare_code,
    caveat=caveat,
    notations=notations,
    architecture_of=architecture_of,
)
