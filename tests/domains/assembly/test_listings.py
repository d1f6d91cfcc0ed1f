import pydoc_data.topics
import re
import shutil
import subprocess
from itertools import permutations
from pathlib import Path

import polars as pl
import pytest
from recorded import DATA, THIRTY_DOCUMENTS

import tokenloom
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError

# The address is read as absolute in 32 bits and as relative in 64, and nothing says which is meant.
AMBIGUOUS = "00001000  FF2500100000      jmp [0x1000]\n"
SPARC = """\
a.out:     file format elf32-sparc

00010000 <f>:
   10000:\t9d e3 bf a0 \tsave  %sp, -96, %sp
   10004:\t81 c7 e0 08 \tret
   10008:\t81 e8 00 00 \trestore
"""


def read(text, **options):
    return ASSEMBLY.read_listing("code.txt", text, Preparation(**options))


@pytest.mark.parametrize("text", [AMBIGUOUS, SPARC])
def test_an_architecture_that_cannot_be_told_is_asked_for(text):
    with pytest.raises(TokenloomError, match=r"code\.txt.*`architecture=` from x86-64, x86-32"):
        read(text)


def test_the_named_architecture_settles_it():
    assert read(AMBIGUOUS, architecture="i386").documents == [("sub_1000", "jmp dword [ 4096 ]\n")]
    assert read(AMBIGUOUS, architecture="x86-64").documents[0].text == "jmp qword [ rel 8198 ]\n"
    with pytest.raises(TokenloomError, match='no architecture "z80"'):
        read(AMBIGUOUS, architecture="z80")


def test_the_named_architecture_does_not_spoil_listings_that_show_another():
    text = (DATA / "listings/aarch64/gdb-raw.txt").read_text(encoding="utf-8")
    assert read(text, architecture="x86-64") == read(text)


def test_pasted_text_falls_back_on_what_is_printed():
    assert ASSEMBLY.prepare(AMBIGUOUS, Preparation()) == ("jmp [ 4096 ]\n", {})


@pytest.mark.parametrize(
    "name",
    ["x86/objdump-att", "x64/objdump-att", "arm/objdump-thumb", "arm/llvm-objdump-arm"],
)
def test_the_architecture_is_told_without_the_header(name):
    text = (DATA / f"listings/{name}.txt").read_text(encoding="utf-8")
    assert read(text.replace("file format", "")) == read(text)


def test_a_function_that_cannot_be_decoded_is_skipped_with_its_reason():
    contents = read(
        "a:     file format elf64-x86-64\n"
        "0000000000000010 <bad>:\n  10:\t55 \tpush %rbp\n  11:\t06 \t(bad)\n"
        "0000000000000020 <filler>:\n  20:\t90 \tnop\n"
        "0000000000000030 <good>:\n  30:\tc3 \tret\n"
        "Disassembly of section .rodata:\n"
        "0000000000000040 <table>:\n  40:\t55 \tpush %rbp\n"
    )
    assert contents.documents == [("good", "ret\n")]
    assert contents.skipped == [
        ("code.txt, bad", "the bytes at 0x11 are no x86-64 instruction that capstone knows"),
        ("code.txt, filler", "it holds only padding or data"),
        ("code.txt, .rodata", "it is a section of data"),
    ]


@pytest.mark.parametrize(
    "section", [".relocate_kernel", ".dynamic_code", ".interpreter", ".gnu.linkonce.t.f"]
)
def test_code_in_a_section_that_only_starts_like_data_is_read(section):
    contents = read(
        f"a:     file format elf64-x86-64\nDisassembly of section {section}:\n"
        "0000000000000030 <f>:\n  30:\tc3 \tret\n"
    )
    assert (contents.documents, contents.skipped) == ([("f", "ret\n")], [])


@pytest.mark.parametrize("names", list(permutations(["objdump-att", "gdb-raw", "ndisasm"], 2)))
def test_listings_of_two_tools_in_one_file_are_both_read(names):
    first, second = ((DATA / f"listings/x64/{name}.txt").read_text("utf-8") for name in names)
    assert read(first + second).documents == read(first).documents + read(second).documents


def test_a_table_of_symbols_after_a_listing_is_no_listing():
    text = (DATA / "listings/x64/objdump-att.txt").read_text("utf-8")
    assert read(text + "0000000000001139 T main\n0000000000004010 B counter\n") == read(text)


def test_a_listing_that_states_another_architecture_is_not_decoded_as_the_named_one():
    with pytest.raises(TokenloomError, match="--no-show-raw-insn"):
        read(SPARC, architecture="arm")
    without_bytes = re.sub(r"\t(?:[0-9a-f]{2} )+", "", SPARC)
    assert read(without_bytes).documents == [("f", "save %sp -96 %sp\nret\nrestore\n")]


def test_a_broken_line_of_a_source_costs_only_its_function():
    contents = read("nop\nret\nf:\n\tmov eax, [\ng:\n\tret\n")
    assert contents.documents == [("code", "nop\nret\n"), ("g", "ret\n")]
    assert [place for place, _ in contents.skipped] == ["code.txt, f"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (".macro keep r\npush \\r\n.endm\nf:\nkeep %rbx\nret\n", "macros are not expanded"),
        ("#define KEEP(r) \\\n push r\nf:\nKEEP (%rbx)\nret\n", "macros are not expanded"),
        ("f:\nsave_all\nret\n", "macros are not expanded"),
        ("f:\nthis line was pasted here\nret\n", "it is a sentence"),
        ("f:\nmov ebp, esp the frame\nret\n", "words follow a register"),
    ],
)
def test_a_line_that_only_looks_like_an_instruction_is_reported(source, cause):
    contents = read(source + "g:\nret\n")
    assert contents.documents == [("g", "ret\n")]
    assert [(place, why.endswith(cause)) for place, why in contents.skipped] == [
        ("code.txt, f", True)
    ]


def test_a_line_that_a_tool_does_not_print_is_reported():
    text = (DATA / "cases/listings/label-headings.txt").read_text("utf-8")
    contents = read(text.replace("\nsecond:", "\n-- More --\nsecond:"))
    assert contents.documents == read(text).documents
    assert contents.skipped == [
        ("code.txt, line 15", '"-- More --" is no part of a listing by dumpbin')
    ]


def test_a_damaged_row_is_not_taken_for_source_code():
    text = (DATA / "listings/x64/objdump-att.txt").read_text("utf-8")
    contents = read(text.replace("    11c4:", "    11c4;"))
    assert [place for place, _ in contents.skipped] == ["code.txt, sum_squares"]
    assert "lacks the bytes at 0x11c4" in contents.skipped[0].reason


def test_the_functions_of_a_stripped_program_are_found_in_its_listing():
    program = Path(shutil.which("ls"))
    listed = read(subprocess.check_output(["objdump", "-d", program], text=True)).documents
    documents = ASSEMBLY.read_binary("ls", program.read_bytes(), Preparation()).documents
    assert len(set(listed) & set(documents)) > 0.8 * max(len(documents), len(listed))


def test_idas_functions_for_arm_have_no_proc():
    lines = [
        "00 ; =============== S U B R O U T I N E =======",
        "00                 EXPORT spin",
        "00 spin                       ; CODE XREF: main+8↓p",
        "00 var_4           = -4",
        "00                 MOV     R0, #0x10",
        "04 loc_10004                  ; CODE XREF: spin+8↓j",
        "04                 SUBS    R0, R0, #1",
        "08                 BNE     loc_10004",
        "0C                 BX      LR",
        "0C ; End of function spin",
        "10 dword_10010     DCD 0x1234",
    ]
    contents = read("".join(f".text:000100{line}\n" for line in lines), labels=True)
    assert contents[:2] == ([("spin", "mov r0 16\nL0 :\nsubs r0 r0 1\nbne L0\nbx lr\n")], [])


def test_msvc_prints_a_long_instruction_after_its_last_bytes():
    contents = read(
        "f\tPROC\n; 3    : g();\n  00000\t48 81 ec 00 01\n\t00 00\t\t sub\t rsp, 256\n"
        "$LN2@f:\n  00007\te8 00 00 00 00\t call\t puts\n"
        "  0000c\teb f9\t\t jmp\t SHORT $LN2@f\nf\tENDP\n",
        labels=True,
        import_names=True,
    )
    assert contents == ([("f", "sub rsp 256\nL0 :\ncall puts\njmp L0\n")], [], ())


def test_a_file_with_only_data_does_not_vanish():
    assert read(".data\nx: .long 1\n").skipped == [("code.txt", "it holds no instructions")]


def test_a_file_of_undertales_rows_has_a_function_on_each_line():
    contents = read("push rbp [NEXT] ret\n\nxor eax eax [NEXT] ret\n")
    assert contents.documents == [("code:1", "push rbp\nret\n"), ("code:3", "xor eax eax\nret\n")]
    assert not contents.notes


def test_the_samples_are_read_whole():
    files = sorted((SAMPLE_DATA / "assembly").iterdir())
    assert len(files) > 10
    for file in files:
        contents = read(file.read_text(encoding="utf-8"))
        assert "main" in dict(contents.documents)
        assert not contents.skipped
        assert not contents.notes


@pytest.mark.parametrize(
    "text",
    ["ret", "MOV RAX, [RBP-8]", "push rbp [NEXT] call 4096", "ldr x0, [x1]\nbl f\nadd x0, x0, 1"],
)
def test_a_few_instructions_are_recognised(text):
    assert ASSEMBLY.recognises(text)


def test_other_text_is_not_recognised():
    listing = (DATA / "listings/x64/objdump-att.txt").read_text(encoding="utf-8")
    others = [
        "",
        "; A000045\nmov $3,1\nlpb $0\n  sub $0,1\n  add $3,$1\nlpe\nmov $0,$1\n",
        "add salt\nand stir\nor not\ncall me\n",
        "1\tfirst\n2\tsecond\n",
        "10: print\n20: goto\n",
        "Some prose.\n" * 30 + listing[:800] + "\nMore prose.\n" * 30,
        "A function starts so:\n\n    push rbp\n    mov rbp, rsp\n\nIt saves the frame.\n",
        "\n".join(THIRTY_DOCUMENTS),
        *pydoc_data.topics.topics.values(),
        *(path.read_text(encoding="utf-8") for path in (SAMPLE_DATA / "sources").iterdir()),
        *(
            path.read_text(encoding="utf-8")
            for path in Path(tokenloom.__file__).parent.glob("*.py")
        ),
    ]
    assert [text[:80] for text in others if ASSEMBLY.recognises(text)] == []


def test_real_corpora_are_told_apart(test_data):
    def recognised(file, column):
        texts = pl.read_parquet(test_data / "corpora" / file)[column].sample(300, seed=0)
        return sum(map(ASSEMBLY.recognises, texts))

    assert recognised("assembly/sqlite.parquet", "disassembly") == 300
    assert recognised("assembly/aarch64/libc-aarch64.parquet", "disassembly") == 300
    assert recognised("text/docs.parquet", "text") == 0
