"""Labels, import names and masks, against objdump and on every kind of source."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import DATA

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError

CALLS = DATA / "listings" / "calls"
LABELS, IMPORTS = Preparation(labels=True), Preparation(import_names=True)
ALL = Preparation(mask_addresses=True, labels=True, import_names=True)
LINKED = ["x86-64", "x86-32", "aarch64", "arm", "thumb", "riscv64"]
IMPORTED = ["GetTickCount", "strlen", "malloc", "puts"]


@cache
def read(path, preparation=ALL):
    data = Path(path).read_bytes()
    if ASSEMBLY.recognises_binary(data[:64]):
        return ASSEMBLY.read_binary(Path(path).name, data, preparation)
    assert ASSEMBLY.recognises(data.decode())
    return ASSEMBLY.read_listing(Path(path).name, data.decode(), preparation)


def report_in(name, preparation=ALL):
    """Give the text of the function `report`, whatever a format adds to its name."""
    (text,) = (text for _, text in read(CALLS / name, preparation).documents if "TickCount" in text)
    return text


def callees(text):
    return re.findall(r"^(?:call|[bj])\S* _?((?!ADDR)[A-Za-z]{4,})$", text, re.MULTILINE)


def objdump(*arguments):
    return subprocess.check_output(["objdump", *map(str, arguments)], text=True)


def compare_with_objdump(documents, listing):
    """Check every branch of the functions that can be placed. Count the labels and the imports."""
    rows = re.findall(r"^ *([0-9a-f]+):\t[0-9a-f ]+\t([a-z].*)", listing, re.MULTILINE)
    places = {int(address, 16): place for place, (address, _) in enumerate(rows)}
    starts = {
        name: at for at, name in re.findall(r"^(\w+) <(\w+)(?:@@\S+)?>:", listing, re.MULTILINE)
    }
    labels = imports = 0
    for name, text in documents:
        first = places[int(starts.get(name) or name.removeprefix("sub_"), 16)]
        lines, defined = [], {}
        for line in text.splitlines():
            if line.endswith(" :"):
                assert line == f"L{len(defined)} :"
                defined[line[:-2]] = int(rows[first + len(lines)][0], 16)
            else:
                lines.append(line)
        own = rows[first : first + len(lines)]
        inside = {int(address, 16) for address, _ in own}
        used = set()
        for line, (_, printed) in zip(lines, own, strict=True):
            if not re.match(r"(?:bnd |notrack )?(?:call|j|b|cb|tb)", printed):
                continue
            last = line.split()[-1]
            target = re.search(r"^[^#]*[\s,]([0-9a-f]+) <", printed)
            if imported := re.search(r"<(\w+)@plt(?:\+0x4)?>$|# \w+ <(\w+)@[A-Z][\w.]*>$", printed):
                assert last == (imported[1] or imported[2])
                imports += 1
            elif target and int(target[1], 16) in inside:
                assert defined[last] == int(target[1], 16)
                used.add(last)
            elif target:
                assert last == "ADDR"
        assert used == set(defined) == set(re.findall(r" (L[0-9]+)$", text, re.MULTILINE))
        labels += len(used)
    return labels, imports


def test_a_real_program_agrees_with_objdump():
    program = shutil.which("ls")
    labels, imports = compare_with_objdump(read(program).documents, objdump("-d", program))
    assert labels > 500
    assert imports > 200


@pytest.mark.parametrize("architecture", LINKED)
def test_a_library_agrees_with_objdump(architecture):
    listing = (CALLS / f"{architecture}.so.txt").read_text(encoding="utf-8")
    labels, imports = compare_with_objdump(read(CALLS / f"{architecture}.so").documents, listing)
    assert labels >= 2
    assert imports == 5


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    def build(*flags):
        program = tmp_path_factory.mktemp("build") / "program"
        renamed = ["-Dreport=main", "-DGetTickCount=getpid"]
        command = ["gcc", "-O1", "-w", "-fno-builtin", *renamed, *flags, CALLS / "calls.c"]
        subprocess.run([*command, "-o", program], check=True)
        return program

    return build


@pytest.mark.parametrize(
    "flags", [["-fno-plt"], ["-fcf-protection", "-Wl,-z,ibtplt"], ["-fno-pie", "-no-pie"]], ids=str
)
def test_every_way_of_linking_names_the_imports_and_masks_the_data(build, flags):
    program = build(*flags)
    documents = dict(read(program).documents)
    assert callees(documents["main"]) == ["getpid", *IMPORTED[1:]]
    assert re.findall(r"[0-9]{5,}", documents["tally"]) == ["100000"]
    for options in (["-d"], ["-dwF", "-Mintel"], ["-d", "--prefix-addresses", "--show-raw-insn"]):
        listed = dict(ASSEMBLY.read_listing("a.txt", objdump(*options, program), ALL).documents)
        assert (listed["main"], listed["tally"]) == (documents["main"], documents["tally"])


def test_an_address_of_a_windows_program_is_masked():
    ((_, tally), *_) = read(CALLS / "x86-32.dll").documents
    assert "[ ecx * 4 + ADDR ]" in tally
    assert "mov eax 100000\n" in tally


OBJECTS = [path.name for path in sorted(CALLS.glob("[!l]*.o*")) if path.suffix != ".txt"]
OBJECTS.remove("mips64el.o")
SOURCES = [f"{name}.s" for name in [*LINKED, "armeb", "ppc", "ppc64le", "apple-arm64"]]


@pytest.mark.parametrize("name", [*OBJECTS, *SOURCES, "apple.dylib"])
def test_imports_are_named_in_order_and_the_files_own_function_is_not(name):
    assert callees(report_in(name)) == IMPORTED


@pytest.mark.parametrize("name", ["x86-64.dll", "x86-32.dll", "aarch64.dll"])
def test_windows_imports_are_named_through_slots_and_stubs(name):
    assert callees(report_in(name))[:4] == IMPORTED


@pytest.mark.parametrize("name", [*OBJECTS, *SOURCES])
def test_the_loop_and_its_exit_get_labels(name):
    text = report_in(name).replace("call L0\nL0 :\n", "").replace("calll L0\nL0 :\n", "")
    exit_, loop, back, after = re.findall(r"L[0-9]+(?: :)?$", text, re.MULTILINE)
    assert (f"{exit_} :", f"{back} :") == (after, loop)
    assert "strlen" in text[text.index(loop) : text.index(after)]


BINARIES = [path.name for path in sorted(CALLS.iterdir()) if (CALLS / f"{path.name}.txt").exists()]


@pytest.mark.parametrize(
    "name", [name for name in BINARIES if name not in ("twice.go", "mips64el.o")]
)
@pytest.mark.parametrize("preparation", [Preparation(), ALL], ids=["plain", "all"])
def test_a_listing_with_bytes_gives_what_its_binary_does(name, preparation):
    listing, binary = (read(CALLS / file, preparation) for file in (f"{name}.txt", name))
    assert listing.documents == binary.documents


def test_mips64_has_labels_but_no_import_names():
    assert read(CALLS / "mips64el.o", LABELS) == read(CALLS / "mips64el.o.txt", LABELS)
    with pytest.raises(TokenloomError, match="`import_names=True` cannot follow the calls"):
        read(CALLS / "mips64el.o")


@pytest.mark.parametrize(
    ("listing", "binary"),
    [("apple.dylib.macho.txt", "apple.dylib"), ("x86-64.so.lldb.txt", "x86-64.so")],
)
def test_other_tools_give_what_the_binary_does(listing, binary):
    assert report_in(listing) == report_in(binary)


@pytest.mark.parametrize(
    "name", ["loop.asm", "loop.lst", "loop.o", "loop-masm.asm", "loop-masm.obj"]
)
def test_an_assemblers_source_listing_and_object_agree(name):
    ((function, text),) = read(CALLS / name).documents
    assert function == "count"
    assert text.replace("jnz", "jne").replace("movabs", "mov") == (
        "mov ecx 10\nL0 :\ndec ecx\njne L0\nmov rax 1234605616436508552\ncall puts\nret\n"
    )


def test_gos_two_listings_have_the_same_labels():
    def outline(name):
        text = dict(read(CALLS / name, LABELS).documents)["main.twice"]
        return [re.sub(r"^(?!L\d).*?(L\d+)?$", r"\1", line) for line in text.splitlines()]

    assert outline("twice.go.txt") == outline("twice.o.txt")
    assert [line for line in outline("twice.o.txt") if line] == ["L1", "L0 :", "L1 :", "L0"]


@pytest.mark.parametrize(
    "name",
    [
        "objdump-att-nobytes.txt",
        "gdb.txt",
        "radare2-pdf.txt",
        "ida.imitated.lst",
        "ghidra.imitated.txt",
    ],
)
def test_listings_of_other_tools_get_the_binarys_labels_and_imports(name):
    def outline(file):
        documents = dict(read(DATA / "listings" / "x64" / file).documents)
        pattern = r"L[0-9]+(?: :)?$|puts$"
        return [
            re.findall(pattern, documents[each], re.MULTILINE) for each in ("sum_squares", "main")
        ]

    assert outline(name) == outline("sample.elf") == [["L1", "L0 :", "L0", "L1 :"], ["puts"]]


@pytest.mark.parametrize("name", ["x86-64.o", "x86-32.o", "x86-32.obj", "aarch64.o", "arm.o"])
def test_a_call_that_awaits_the_linker_gets_no_label(name):
    listing = re.sub(r".*(?:R_|IMAGE_REL).*\n", "", (CALLS / f"{name}.txt").read_text("utf-8"))
    assert ASSEMBLY.read_listing(name, listing, LABELS) == read(CALLS / name, LABELS)


@pytest.mark.parametrize("name", ["x86-64.so", "x86-64.s", "thumb.o.txt", "x86-32.dll"])
def test_names_and_instructions_do_not_depend_on_the_preparation(name):
    def shape(preparation):
        names, texts = zip(*read(CALLS / name, preparation).documents, strict=True)
        return names, ASSEMBLY.count_units(pl.Series(texts)).to_list()

    assert shape(Preparation()) == shape(ALL) == shape(Preparation(mask_numbers=0))


@pytest.mark.parametrize("name", [*OBJECTS, *SOURCES])
@pytest.mark.parametrize("preparation", [LABELS, IMPORTS, ALL], ids=["labels", "imports", "all"])
def test_prepared_documents_stay_as_they_are(name, preparation):
    texts = [text for _, text in read(CALLS / name, preparation).documents]
    assert ASSEMBLY.prepare("".join(texts), preparation) == ("".join(texts), {})
    assert ASSEMBLY.prepare_documents(pl.Series(texts), preparation)["text"].to_list() == texts


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("again: dec ecx\njz done\njmp again\ndone: ret", "L0 :|dec ecx|jz L1|jmp L0|L1 :|ret"),
        ("1: dec ecx\njz 1f\njmp 1b\n1: ret", "L0 :|dec ecx|jz L1|jmp L0|L1 :|ret"),
        ("f: call g\ncall f\nret\ng: jmp h", "L0 :|call ADDR|call L0|ret|jmp h"),
        (".L1: jmp .L2\n.L3: b .", "jmp ADDR|L0 :|b L0"),
        ("f PROC\n@@: jz @F\njmp @B\n@@: ret\nf ENDP", "L0 :|jz L1|jmp L0|L1 :|ret"),
        ("f PROC\nAgain: nop\njmp AGAIN\nf ENDP", "L0 :|nop|jmp L0"),
        (
            "f: jz more\n.a: nop\nmore: jz .a\nnop\n.a: ret",
            "jz L0|nop|L0 :|jz L1|nop|L1 :|ret",
        ),
        ("je L7\nL3 :\nret", "je L7|L3 :|ret"),
        ("L3 :\nmore: jne more\nje L3", "L0 :|jne L0|je L0"),
        ("call *Sleep@GOTPCREL(%rip)\ncall *hook(%rip)", "call Sleep|call * ADDR ( %rip )"),
        ("call QWORD PTR __imp_Sleep\ncall rax", "call Sleep|call rax"),
        ("call ds:strlen\ncall sub_401000\ncall dword_403000", "call strlen|call ADDR|call ADDR"),
        ("call operator delete[](void*)@PLT", "call operator_delete[](void*)"),
        ("pop rax\ncall f()::{lambda()#1}::g() # c", "pop rax|call f()::{lambda()_1}::g()"),
        ("bl puts(PLT)\nbl f1", "bl puts|bl f1"),
        ("call operator new(unsigned long)@PLT", "call operator_new(unsigned_long)"),
    ],
)
def test_typed_text(typed, expected):
    assert ASSEMBLY.prepare(typed, ALL) == (expected.replace("|", "\n") + "\n", {})


def test_a_half_typed_line_keeps_its_place_among_the_labels():
    assert ASSEMBLY.prepare("top: nop\nadd eax,\njmp top", ALL) == (
        "L0 :\nnop\nadd eax,\njmp L0\n",
        {2: "an operand is missing"},
    )


def test_a_label_has_one_role_where_it_is_used_and_defined():
    text = "L10 :\ncbz w0 L10\n"
    assert [text[start:end] for start, end, role in ASSEMBLY.roles(text) if role == "label"] == [
        "L10"
    ] * 2


# Sources that cannot support an option


@pytest.mark.parametrize(
    ("name", "preparation", "cause"),
    [
        ("x64/objdump-noaddresses.txt", LABELS, "no addresses.*`labels=True`"),
        ("calls/twice.o.txt", IMPORTS, "relocations.*`import_names=True`"),
        ("calls/mips.s", IMPORTS, "names of imported functions"),
    ],
)
def test_a_file_that_cannot_support_an_option_is_refused(name, preparation, cause):
    with pytest.raises(TokenloomError, match=f"cannot be prepared as asked.*{cause}"):
        read(DATA / "listings" / name, preparation)
    assert re.search(
        cause, ASSEMBLY.caveat((DATA / "listings" / name).read_text("utf-8"), preparation)
    )


@pytest.mark.parametrize(("preparation", "option"), [(LABELS, "labels"), (IMPORTS, "import_names")])
def test_undertales_rows_cannot_support_them(preparation, option):
    rows = pl.read_parquet(DATA / "expected" / "undertale" / "shard0.parquet")["disassembly"]
    with pytest.raises(TokenloomError) as table:
        ASSEMBLY.prepare_documents(rows, preparation)
    with pytest.raises(TokenloomError) as file:
        ASSEMBLY.read_listing("rows.txt", "\n".join(rows), preparation)
    assert table.value.option == file.value.option == option


def test_typed_text_is_prepared_as_far_as_it_can_be():
    assert ASSEMBLY.prepare("je 0x10\ncall 0x20", ALL).text == "je ADDR\ncall ADDR\n"
    assert "`labels=True`" in ASSEMBLY.caveat("je 0x10", ALL)
    assert ASSEMBLY.caveat("top: je top\ncall puts", ALL) is None


# Machine code


def test_machine_code_is_prepared_as_its_binary_is():
    code = bytes.fromhex("85ff 7405 e8f7000000 c3 9090")
    masked = Preparation("x86-64", mask_addresses=True, labels=True)
    assert ASSEMBLY.prepare_code(code, masked, 0) == "test edi edi\nje L0\ncall ADDR\nL0 :\nret\n"
    assert "call 4352" in ASSEMBLY.prepare_code(code, Preparation("amd64"), 4096)
    assert ASSEMBLY.prepare_code(b"", masked, 0) == ""
    assert ASSEMBLY.caveat(code, masked) is None
    assert "`import_names=True`" in ASSEMBLY.caveat(code, Preparation("x86-64", import_names=True))


@pytest.mark.parametrize(
    ("architecture", "cause"), [(None, "`architecture=`"), ("x86-64", "at 0x1")]
)
def test_machine_code_that_cannot_be_read_is_refused(architecture, cause):
    with pytest.raises(TokenloomError, match=cause):
        ASSEMBLY.prepare_code(b"\xc3\x06", Preparation(architecture), 0)


# Numbers


@given(
    st.integers(0, 2**64 - 1), st.lists(st.integers(-2, 2) | st.integers(), min_size=1, max_size=4)
)
def test_only_integers_beyond_the_limit_are_masked(limit, distances):
    numbers = [sign * (limit + distance) for distance in distances for sign in (1, -1)]
    expected = " ".join("NUM" if abs(number) > limit else str(number) for number in numbers)
    text = f"op {' '.join(map(str, numbers))} xmm15 1000.5\n"
    prepared = ASSEMBLY.prepare_documents(pl.Series([text]), Preparation(mask_numbers=limit))
    assert prepared["text"].item() == f"op {expected} xmm15 1000.5\n"


def test_addresses_and_labels_come_before_numbers():
    everything = Preparation(mask_addresses=True, labels=True, mask_numbers=0)
    typed = "top: mov eax, 300\ncall 300\njmp top"
    assert ASSEMBLY.prepare(typed, everything).text == "L0 :\nmov eax NUM\ncall ADDR\njmp L0\n"


@pytest.mark.parametrize("limit", [-1, True, 2.5, "255"])
def test_a_limit_that_is_no_size_is_refused(limit):
    with pytest.raises(TokenloomError, match="`mask_numbers=` is the largest number"):
        Preparation.of(None, False, (), mask_numbers=limit)
