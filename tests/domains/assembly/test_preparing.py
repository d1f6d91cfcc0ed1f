import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError

PLAIN, MASKED = Preparation(), Preparation(mask_addresses=True)
LINKED = Preparation(labels=True, import_names=True)
ALL = Preparation(mask_addresses=True, labels=True, import_names=True, mask_numbers=9)


def prepared(text, preparation=PLAIN):
    result = ASSEMBLY.prepare(text, preparation)
    assert ASSEMBLY.prepare(result.text, preparation) == result
    assert not result.unread
    return result.text.removesuffix("\n")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("mov -0x8(%rbp,%rax,4),%eax", "mov -8 ( %rbp %rax 4 ) %eax"),
        ("and $0x7,%edx", "and $ 7 %edx"),
        ("jle 11e8 <sum_squares+0x28>", "jle 4584"),
        ("jle <sum_squares+0x28>", "jle sum_squares + 40"),
        ("lea rcx,[rip+0xe04] # 2004 <x>", "lea rcx [ rip + 3588 ]"),
        ("mov eax, DWORD PTR counter[rip]", "mov eax dword counter [ rip ]"),
        ("mov rax, QWORD PTR ptr[rip]", "mov rax qword [ rip ]"),
        ("movq ptr(%rip), %rax", "movq ptr ( %rip ) %rax"),
        ("call puts@PLT", "call puts @ plt"),
        ("call times", "call times"),
        ("and ecx, 0Fh", "and ecx 15"),
        ("  MOV\tRAX , [RBP-0X8] ; first", "mov rax [ rbp - 8 ]"),
        ("mov rax, QWORD PTR fs:0x28", "mov rax qword [ fs + 40 ]"),
        ("fld TBYTE PTR [rsp+0x10]", "fld tword [ rsp + 16 ]"),
        ("cmp al, ';' ; a semicolon", "cmp al 59"),
        ("mov eax, /* one */ 1 /* and\nmore */", "mov eax 1"),
        ("stp x29, x30, [sp, #-0x20]! // save", "stp x29 x30 [ sp -32 ] !"),
        ("fmov d0, #1.500000000000000000e+00", "fmov d0 1.5"),
        ("mov r0, #FLAG @ why", "mov r0 flag"),
        ("bx lr @ return", "bx lr"),
        ("movl $1, %eax #one", "movl $ 1 %eax"),
        ("push rbp; mov rbp, rsp; ret", "push rbp\nmov rbp rsp\nret"),
        ("inc eax; add one", "inc eax"),
        ("dec ecx; loop counter", "dec ecx"),
        ("push rbp; push rbx; call puts", "push rbp\npush rbx\ncall puts"),
        ("cld; rep movsb", "cld\nrep movsb"),
        ('cmp al, ";"', "cmp al 59"),
        ("rep; movsb", "rep movsb"),
        ("1: dec ecx\nnop\n2: jnz 1b", "dec ecx\nnop\njnz 1b"),
        ("section .text\n_start:\n  syscall\nmsg db 'hi', 10\nlen equ $ - msg", "syscall"),
        ("int f(int) PROC ; f\n$LN3@f:\n  ret 0\nint f(int) ENDP", "ret 0"),
        (".macro m x\n mov \\x, 1\n.endm\nret", "ret"),
        ("push rbp [NEXT] ret", "push rbp\nret"),
        ("ret\nnop", "ret\nnop"),
        ("f:\nret\nnop", "ret"),
        ("  1060: 55 push %rbp", "push rbp"),
        ("  10:\tfadd   st,st(1)\n  12:\taddb   $0x1,(%rax)", "fadd st st1\naddb $ 1 ( %rax )"),
        ("cld\n  10:\t55   \tpush %rbp\n  11:\t5d   \tpop %rbp\nRET", "push rbp\npop rbp\nret"),
        ("a.out`f:\n->  0x100003f80 <+0>:  pushq  %rbp", "pushq %rbp"),
        ("00401000: 8B EC      mov ebp,esp\n00401002: C3     ret", "mov ebp esp\nret"),
        (".text:00401000 E8 FB 00 00 00     call    sub_401100", "call 4198656"),
        ("pop rdi ; pop rsi ; ret", "pop rdi\npop rsi\nret"),
        ("push rbx; pop rbx; ret ; and go", "push rbx\npop rbx\nret"),
        (".text\ncld; std # both\nincl %eax", "cld\nstd\nincl %eax"),
        ("mov eax, 010", "mov eax 10"),
        ("mov x0, #010", "mov x0 8"),
        ("lda #$10 ; sixteen", "lda $ 16"),
        ("call #puts", "call puts"),
        ("add %o0, 1, %o1 ! one more", "add %o0 1 %o1"),
        ("beq+ cr7, 0x10", "beq + cr7 16"),
        ("f:\njr $ra\nnop\nnop", "jr $ ra\nnop"),
        ("at s1e1r, x0", "at s1e1r x0"),
        ("  10:\tdc\tzva, x0\n  14:\tadde    r3,r4,r5", "dc zva x0\nadde r3 r4 r5"),
        ("L0 :\njne L0", "L0 :\njne L0"),
        ("; only a comment", ""),
    ],
)
def test_any_spelling_becomes_canonical(typed, expected):
    assert prepared(typed) == expected


@pytest.mark.parametrize(
    "line", ["  Mov RAX, [rbp-", "add eax,", "mov eax, 0x", "mov rax, fs:", "] x", "日本語"]
)
def test_a_half_typed_line_stays_as_typed(line):
    text, unread = ASSEMBLY.prepare(f"; start\nPUSH RBP\n{line}\ncall 0x10", MASKED)
    assert text == f"push rbp\n{line}\ncall ADDR\n"
    assert list(unread) == [1]


@pytest.mark.parametrize("word", ["ADDR", "<|mask|>", "[MASK]", "<FUNC>", "#My;Token", "mine"])
def test_special_words_stay(word):
    preparation = Preparation(mask_addresses=True, special_tokens=("#My;Token", "mine"))
    assert prepared(f"CALL {word}\n{word}", preparation) == f"call {word}\n{word}"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("bnd jmp 0x10", "bnd jmp ADDR"),
        ("loop 16", "loop ADDR"),
        ("call rel 5", "call rel ADDR"),
        ("call puts@PLT", "call ADDR"),
        ("jle .L4", "jle ADDR"),
        ("lea rax, [rip-0x8]", "lea rax [ rip + ADDR ]"),
        ("mov eax, DWORD PTR counter[rip]", "mov eax dword ADDR [ rip ]"),
        ("movl $1, 0x2fc5(%rip)", "movl $ 1 ADDR ( %rip )"),
        ("tbz w0, #3, 0x1000", "tbz w0 3 ADDR"),
        ("adrp x0, 0x1000", "adrp x0 ADDR"),
        ("ldr x0, 0x1000", "ldr x0 ADDR"),
        ("bne.w 0x1000", "bne.w ADDR"),
        ("c.beqz a0, 0x1000", "c.beqz a0 ADDR"),
    ],
)
def test_addresses_are_masked(typed, expected):
    assert prepared(typed, MASKED) == expected


@pytest.mark.parametrize(
    "line",
    [
        "call rax",
        "jmp qword [ rax + 4096 ]",
        "jmp * 8 ( %rax )",
        "mov eax 4096",
        "bt eax 3",
        "bic r0 r0 3",
        "brk 1000",
        "ldr x0 [ x1 ] 8",
        "blx r3",
    ],
)
def test_other_numbers_and_registers_are_not_masked(line):
    assert prepared(line, MASKED) == line


def test_cells_of_every_kind():
    listing = "0000000000001000 <f>:\n    1000:\te8 fb 00 00 00 \tcall   1100 <MD5>\n"
    cells = [
        "push rbp [NEXT] ret",
        "ret\n",
        "",
        "RET",
        "mov eax, 0x1 [NEXT] ret",
        listing,
        "add eax,",
    ]
    series = pl.Series(cells)
    table = ASSEMBLY.prepare_documents(series, PLAIN)
    expected = ["push rbp\nret\n", "ret\n", "", "ret\n", "mov eax 1\nret\n", "call 4352\n", None]
    assert table["text"].to_list() == expected
    assert table["problem"].drop_nulls().to_list() == [
        '"add eax," is no instruction: an operand is missing'
    ]
    assert series.to_list() == cells
    masked = ASSEMBLY.prepare_documents(series, MASKED)["text"]
    assert masked.to_list() == [*expected[:5], "call ADDR\n", None]


@pytest.mark.parametrize("preparation", [PLAIN, MASKED])
def test_no_cells(preparation):
    table = ASSEMBLY.prepare_documents(pl.Series([], dtype=pl.String), preparation)
    assert table.schema == {"text": pl.String, "problem": pl.String}


@pytest.mark.parametrize("shard", ["shard0", "shard1"])
def test_undertales_rows_keep_their_spelling(shard):
    rows = pl.read_parquet(DATA / "expected" / "undertale" / f"{shard}.parquet")["disassembly"]
    texts = ASSEMBLY.prepare_documents(rows, PLAIN)["text"]
    form = ASSEMBLY.form_named("undertale")
    assert form.to_form(texts).to_list() == rows.to_list()
    assert [form.from_form(row) for row in rows] == texts.to_list()
    assert [ASSEMBLY.prepare(row, PLAIN).text for row in rows] == texts.to_list()
    counts = [row.count("[NEXT]") + bool(row) for row in rows]
    assert ASSEMBLY.count_units(texts).to_list() == counts


def test_masking_a_real_corpus_gives_the_recorded_figures(test_data):
    rows = pl.read_parquet(test_data / "corpora" / "assembly" / "*.parquet")["disassembly"]
    plain = ASSEMBLY.prepare_documents(rows, PLAIN)["text"]
    assert (ASSEMBLY.form_named("undertale").to_form(plain) == rows).all()
    masked = ASSEMBLY.prepare_documents(rows, MASKED)["text"]
    assert masked.unique().str.extract_all(r" -?\d+\b").explode().drop_nulls().n_unique() == 23_605
    assert round(1 - masked.n_unique() / len(masked), 3) == 0.211


def test_roles():
    text = "rep stosq qword [ rdi - 8 ] %rax\nb.ne ADDR\n"
    spans = [(text[start:end], role) for start, end, role in ASSEMBLY.roles(text)]
    assert [span for span in spans if span[1] != "punctuation"] == [
        ("rep stosq", "mnemonic"),
        ("qword", "word"),
        ("rdi", "register"),
        ("8", "number"),
        ("%rax", "register"),
        ("b.ne", "mnemonic"),
        ("ADDR", "number"),
    ]


WORDS = """
    mov call jmp lea b rep lock nop ret rax %rip rip rel r0 lr foo .L1 L0 NUM Foo ptr qword st fs
    0 8 10 55 c3 0x1F 0Fh 1.50 1e+3 ADDR <FUNC> <f+0x8> <|x|> [NEXT] db PROC endp
"""
PIECES = [
    *WORDS.split(),
    *",;:#@$%*+-!=.'()[]{}<>/\t\n\n\n\r     ",
    *["/*", "*/", "\x1b[0m", "  10:\t", "00401000  ", "0x10: ", "é"],
]
LISTINGS = [
    path.read_text(encoding="utf-8").split("\n")
    for path in sorted((DATA / "listings").glob("*/*"))
    if path.suffix in (".txt", ".s", ".lst")
]
typed_text = st.lists(st.sampled_from(PIECES), max_size=16).map("".join)
typed_line = st.builds("{} {}".format, st.sampled_from(PIECES[:8]), typed_text)


@st.composite
def damaged_listing(draw):
    lines = draw(st.sampled_from(LISTINGS))
    first = draw(st.integers(0, len(lines)))
    text = "\n".join(lines[: draw(st.integers(0, 8))] + lines[first : first + 12])
    cut = draw(st.integers(0, len(text)))
    return text[:cut] + draw(typed_text) + text[cut + draw(st.integers(0, 30)) :]


any_text = st.one_of(typed_text, typed_line, damaged_listing(), st.text())


@settings(max_examples=600)
@given(any_text, st.sampled_from([PLAIN, MASKED, LINKED, ALL]))
def test_preparing_is_idempotent(text, preparation):
    once = ASSEMBLY.prepare(text, preparation)
    assert ASSEMBLY.prepare(once.text, preparation) == once


@settings(max_examples=400)
@given(any_text, st.sampled_from([PLAIN, ALL]))
def test_reading_gives_prepared_documents_or_our_own_error(text, preparation):
    ASSEMBLY.recognises(text)
    try:
        contents = ASSEMBLY.read_listing("f.txt", text, preparation)
    except TokenloomError:
        return
    assert all(document.text.endswith("\n") for document in contents.documents)


@pytest.mark.parametrize("text", [*HARD_STRINGS.values(), "mov \ud800"], ids=ascii)
def test_hard_strings_are_no_error(text):
    once = ASSEMBLY.prepare(text, MASKED)
    assert ASSEMBLY.prepare(once.text, MASKED) == once
