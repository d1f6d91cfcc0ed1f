"""The ready examples of each domain, by title. The page opens on the first."""

from tokenloom.bundle import SAMPLE_DATA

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

_FIBONACCI, _PARTITIONS = (
    (SAMPLE_DATA / "loda" / name).read_text(encoding="utf-8")
    for name in ("fibonacci.asm", "partitions.asm")
)

_PROSE = """\
The town lies where two rivers meet, and for most of its history it lived by weaving. Today only \
one mill is still at work. The others have become flats, a school and a library with unusually \
tall windows.

The first ferry leaves at 6:45 in the morning. It carries twelve cars, any number of bicycles \
and, on market days, a few puzzled goats 🐐.
"""

_LANGUAGES = """\
The first ferry leaves at 6:45 in the morning.
Die erste Fähre legt morgens um 6:45 Uhr ab.
Первый паром отходит в 6:45 утра.
पहली नौका सुबह 6:45 पर छूटती है।
始発のフェリーは朝6時45分に出る。
تغادر العبّارة الأولى في الساعة 6:45 صباحًا.
"""

_PYTHON = '''\
def mean(values: list[float]) -> float:
    """The average, or 0.0 of nothing."""
    if not values:
        return 0.0
    return sum(values) / len(values)
'''

_CHAT = """\
<|im_start|>system
You are a helpful assistant.<|im_end|>
<|im_start|>user
How many threads are in a warp of 1,200 ends?<|im_end|>
<|im_start|>assistant
<think>

</think>

"""

_HARD = """\
A family is one emoji: 👩‍👩‍👧‍👦
Composed caf\u00e9, decomposed cafe\u0301
A zero\u200bwidth space, a no-break\u00a0space and a\ttab
An override \u202eturns text\u202c round
A control token: <|endoftext|>
"""

EXAMPLES = {
    "assembly": {"x86-64": _UNOPTIMISED, "An objdump listing": _OBJDUMP, "AArch64": _AARCH64},
    "loda": {"Fibonacci numbers": _FIBONACCI, "Partitions": _PARTITIONS},
    "text": {
        "Prose": _PROSE,
        "Six languages": _LANGUAGES,
        "Python": _PYTHON,
        "A Qwen3 chat prompt": _CHAT,
        "Hard characters": _HARD,
    },
}
