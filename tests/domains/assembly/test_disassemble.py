import pytest

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.assembly.architectures import ARCHITECTURES
from tokenloom.domains.assembly.disassemble import decode
from tokenloom.domains.assembly.functions import CodeBlock
from tokenloom.domains.assembly.statements import Line, without_padding
from tokenloom.domains.domain import Preparation

CASES = [
    ("x86-64", "48 8b 44 cb f8", "mov rax qword [ rbx + rcx * 8 - 8 ]"),
    ("x86-64", "48 8d 3d f9 0f 00 00", "lea rdi [ rel 8192 ]"),
    ("x86-64", "48 8d 3d 00 00 00 00", "lea rdi [ rel 4103 ]"),
    ("x86-64", "48 8d 3d f8 ff ff ff", "lea rdi [ rel 4095 ]"),
    ("x86-64", "64 48 8b 04 25 28 00 00 00", "mov rax qword [ fs + 40 ]"),
    ("x86-64", "48 83 e4 f0", "and rsp 18446744073709551600"),
    ("x86-64", "83 f8 ff", "cmp eax -1"),
    ("x86-64", "83 c8 ff", "or eax 4294967295"),
    ("x86-64", "e8 fb 00 00 00", "call 4352"),
    ("x86-64", "f2 e9 fa 00 00 00", "bnd jmp 4352"),
    ("x86-64", "f3 48 ab", "rep stosq qword [ rdi ] rax"),
    ("x86-64", "db 6c 24 10", "fld tword [ rsp + 16 ]"),
    ("x86-64", "d8 c1", "fadd st1"),
    ("x86-64", "66 2e 0f 1f 84 00 00 00 00 00", "nop word [ cs + rax + rax ]"),
    ("x86-64", "62 f1 7c d9 58 00", "vaddps zmm0 { k1 } { z } zmm0 dword [ rax ] { 1to16 }"),
    ("x86-64", "62 f1 7c 18 58 c1", "vaddps zmm0 zmm0 zmm1 { rn-sae }"),
    ("x86-64", "3e ff e0", "notrack jmp rax"),
    ("aarch64", "fd 7b be a9", "stp x29 x30 [ sp -32 ] !"),
    ("aarch64", "fd 7b c2 a8", "ldp x29 x30 [ sp ] 32"),
    ("aarch64", "81 00 00 54", "b.ne 4112"),
    ("aarch64", "00 10 6f 1e", "fmov d0 1.5"),
    ("aarch64", "20 3c 0c 0e", "mov w0 v1.s [ 1 ]"),
    ("arm", "06 00 b0 e8", "ldm r0 ! { r1 r2 }"),
    ("arm", "02 01 11 e7", "ldr r0 [ r1 - r2 lsl 2 ]"),
    ("arm", "04 00 9f e5", "ldr r0 [ pc 4 ]"),
    ("thumb", "b7 ee 08 6b", "vmov.f64 d6 1.5"),
    ("thumb", "b8 bf 0a 46", "it lt\nmovlt r2 r1"),
    ("riscv64", "06 ec", "c.sdsp ra 24 ( sp )"),
    ("riscv64", "83 30 81 ff", "ld ra -8 ( sp )"),
    ("riscv64", "63 5f b0 00", "blez a1 4126"),
    ("riscv64", "fd bf", "c.j 4094"),
    ("riscv32", "11 20", "c.jal 4100"),
    ("armeb", "e1 2f ff 1e", "bx lr"),
    ("thumbeb", "46 0a", "mov r2 r1"),
    ("mips", "27 bd ff e0", "addiu sp sp -32"),
    ("mipsel", "03 00 43 14", "bne v0 v1 4112"),
    ("mips64", "ff bf 00 08", "sd ra 8 ( sp )"),
    ("ppc", "94 21 ff e0", "stwu r1 -32 ( r1 )"),
    ("ppc", "40 9e 00 10", "bne cr7 4112"),
    ("ppc64le", "10 00 01 f8", "std r0 16 ( r1 )"),
]
RUNS = [CodeBlock(4096, bytes.fromhex(code), ARCHITECTURES[name]) for name, code, _ in CASES]


def texts_of(blocks):
    instructions, problems = decode(blocks)
    assert not any(problems)
    return (
        instructions.group_by("block", maintain_order=True)
        .agg("text")["text"]
        .list.join("\n")
        .to_list()
    )


def test_bytes_decode_to_canonical_text_whatever_their_order():
    expected = [text for _, _, text in CASES]
    assert texts_of(RUNS) == expected
    assert texts_of(RUNS[::2] + RUNS[1::2]) == expected[::2] + expected[1::2]


def test_decoded_text_is_already_prepared():
    text = "\n".join(texts_of(RUNS)) + "\n"
    assert ASSEMBLY.prepare(text, Preparation()) == (text, {})


def test_decoding_stops_at_the_first_unknown_byte():
    x64 = ARCHITECTURES["x86-64"]
    instructions, problems = decode([CodeBlock(0, b"\xc3\x06\xc3", x64), CodeBlock(0, b"", x64)])
    assert instructions["text"].to_list() == ["ret"]
    assert problems == ["the bytes at 0x1 are no x86-64 instruction that capstone knows", None]
    assert decode([CodeBlock(0, b"\x06", x64)]).instructions.is_empty()


@pytest.mark.parametrize(
    "line",
    ["int3", "udf 0", "c.nop", "cs nopw 0 ( %rax %rax 1 )", "xchg %ax %ax", "lea esi [ esi ]"],
)
def test_only_trailing_padding_goes(line):
    lines = [Line(line), Line("ret"), Line(line), Line(line)]
    assert without_padding(lines) == lines[:2]


@pytest.mark.parametrize("line", ["lea esi [ edi ]", "lea esi [ rsi ]", "xchg ax bx", "ud2"])
def test_instructions_that_resemble_padding_stay(line):
    assert without_padding([Line(line)]) == [Line(line)]
