import polars as pl
import pytest
from recorded import DATA

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError

CODE = "push rbp\nmov rbp, rsp\nmov eax, edi\nadd eax, esi\npop rbp\nret\n" * 4
LISTING = (DATA / "listings/x64/objdump-att.txt").read_text(encoding="utf-8")[:3000]


@pytest.mark.parametrize("inside", [CODE, LISTING], ids=["source", "listing"])
@pytest.mark.parametrize(
    "program",
    [
        'CODE = """\n{}"""\n',
        '"""\n{}"""\nimport sys\n',
        "/*\n{}*/\nint f(void);\n",
        "int f(int x) {{\n__asm {{\n{}}}\n}}\n",
        'global_asm!(r#"\n{}"#);\n',
        "package main\n\nconst code = `\n{}`\n",
        "#!/bin/sh\nas <<END\n{}END\n",
    ],
)
def test_a_program_that_holds_assembly_is_no_assembly(program, inside):
    assert not ASSEMBLY.recognises(program.format(inside))


def test_a_listing_with_its_source_is_assembly():
    assert ASSEMBLY.recognises((DATA / "listings/x64/gdb-raw-source-intel.txt").read_text("utf-8"))


def test_a_layout_that_cannot_be_read_is_refused_and_not_taken_for_prose():
    text = "".join(f"00007FF6`1000{n:04X} | 48:8BD9 | mov rbx,rcx |\n" for n in range(0, 30, 3))
    assert ASSEMBLY.recognises(text)
    with pytest.raises(TokenloomError, match=r'a\.txt is in no dialect.*"00007FF6`.*domain="text"'):
        ASSEMBLY.read_listing("a.txt", text, Preparation())


NAMES = {"x86-64": "x86-64", "x86-32": "x86-32", "aarch64": "AArch64", "arm": "ARM", "thumb": "ARM"}
NAMES |= {"riscv64": "RISC-V", "mips": "MIPS", "mips64el": "MIPS", "ppc": "PowerPC"}


@pytest.mark.parametrize("architecture", NAMES)
def test_each_function_shows_its_notation(architecture):
    path = DATA / "listings" / "calls" / architecture
    preparation = Preparation(mask_addresses=True, labels=True)
    binary = ASSEMBLY.read_binary("a", path.with_suffix(".o").read_bytes(), preparation)
    source = ASSEMBLY.read_listing("a", path.with_suffix(".s").read_text("utf-8"), preparation)
    texts = pl.Series([text for _, text in binary.documents + source.documents])
    syntaxes = [", Intel syntax", ", AT&T syntax"] if "x86" in architecture else ["", ""]
    expected = [NAMES[architecture] + syntax for syntax in syntaxes for _ in range(2)]
    assert ASSEMBLY.notations(texts).to_list() == expected


@pytest.mark.parametrize(
    ("file", "notation"),
    [("sqlite.parquet", "x86-64, Intel syntax"), ("aarch64/libc-aarch64.parquet", "AArch64")],
)
def test_no_function_of_a_real_corpus_is_given_another_notation(test_data, file, notation):
    rows = pl.read_parquet(test_data / "corpora" / "assembly" / file)["disassembly"]
    found = ASSEMBLY.notations(ASSEMBLY.prepare_documents(rows, Preparation())["text"])
    assert set(found.drop_nulls()) == {notation}
    assert found.null_count() < 0.1 * len(found)
