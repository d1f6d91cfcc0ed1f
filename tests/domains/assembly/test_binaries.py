import struct
from concurrent.futures import ThreadPoolExecutor

import lief
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import DATA

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.assembly.architectures import ARCHITECTURES
from tokenloom.domains.assembly.documents import prepare_functions
from tokenloom.domains.assembly.elf import exidx_starts
from tokenloom.domains.assembly.functions import (
    Section,
    Start,
    find_functions_in,
)
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError

X64 = ARCHITECTURES["x86-64"]


def data_of(name):
    return (DATA / "listings" / name).read_bytes()


def read(data, **options):
    return ASSEMBLY.read_binary("program", data, Preparation(**options))


def archive(*members):
    parts = [
        name.ljust(48) + str(len(data)).encode().ljust(10) + b"`\n" + data + b"\n" * (len(data) % 2)
        for name, data in members
    ]
    return b"!<arch>\n" + b"".join(parts)


def test_a_universal_file_gives_the_slice_that_is_asked_for():
    universal = data_of("macho/sample-universal.macho")
    assert read(universal, architecture="arm64") == read(data_of("macho/sample-arm64.macho"))
    with pytest.raises(TokenloomError, match=r"no riscv64 code.*x86-64"):
        read(universal, architecture="riscv64")


def test_an_archive_reports_the_members_that_it_cannot_read():
    code = data_of("x64/sample.o")
    contents = read(
        archive(
            (b"//", b"a-rather-long-name.txt/\n"),
            (b"/0", b"notes"),
            (b"#1/8", b"bsd.o\0\0\0" + code),
        )
    )
    assert contents.documents == read(code).documents
    assert contents.skipped == [
        ("program, a-rather-long-name.txt", "it is no ELF, PE or Mach-O file")
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x7fELF" + bytes(10), "damaged"),
        (data_of("x64/sample.elf")[:4500], "cut short"),
        (data_of("x64/libsample.a")[:-100], "cut short"),
        (data_of("pe/sample.exe")[:1100], "cut short"),
        (data_of("x64/sample.o")[:18] + b"\x53\0" + data_of("x64/sample.o")[20:], "AVR"),
        (archive(), "no machine code"),
    ],
    ids=["header", "elf", "archive", "pe", "avr", "empty"],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(data, cause):
    with pytest.raises(TokenloomError, match=f"^program .*{cause}"):
        read(data)


@pytest.mark.parametrize(
    "name",
    [
        "x64/sample.stripped.elf",
        "x64/sample.o",
        "pe/sample.exe",
        "calls/x86-64.dll",
        "calls/x86-64.obj",
        "calls/apple-arm64.o",
        "macho/sample-x86_64.macho",
        "macho/sample-universal.macho",
    ],
)
def test_a_file_that_is_cut_off_is_refused(name):
    data = data_of(name)
    for share in (0.3, 0.6, 0.9, 0.99):
        with pytest.raises(TokenloomError, match=r"cut short|damaged"):
            read(data[: int(share * len(data))])


@pytest.mark.parametrize(
    "start", [b"MZ are initials", b"\xca\xfe\xba\xbe\0\0\0\x34", b"!<arch>\ndebian-binary", b""]
)
def test_look_alikes_are_not_taken_for_binaries(start):
    assert not ASSEMBLY.recognises_binary(start)


def test_a_file_without_a_section_table_is_read_from_its_segments():
    whole = data_of("x64/sample.stripped.elf")
    bare = whole[:40] + bytes(8) + whole[48:60] + bytes(4) + whole[64:]
    assert set(read(whole).documents) <= set(read(bare).documents)


def test_threads_get_their_own_results():
    files = [data_of(f"{folder}/sample.elf") for folder in ("x64", "x86", "aarch64", "riscv64")] * 4
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(read, files)) == list(map(read, files))


@settings(max_examples=150)
@given(
    st.sampled_from(
        [
            "x64/sample.stripped.elf",
            "x64/libsample.a",
            "arm/sample-thumb.elf",
            "pe/sample.exe",
            "calls/x86-32.obj",
            "calls/aarch64.dll",
            "calls/thumb.so",
            "calls/riscv64.o",
            "calls/apple-arm64.o",
            "macho/sample-x86_64.macho",
        ]
    ),
    st.lists(st.tuples(st.integers(-1500, 1500), st.integers(0, 255)), min_size=1, max_size=20),
)
def test_damage_gives_documents_or_our_own_error(name, changes):
    data = bytearray(data_of(name))
    for place, value in changes:
        data[place % len(data)] = value
    try:
        contents = read(bytes(data), mask_addresses=True, labels=True, import_names=True)
    except TokenloomError:
        return
    assert contents.documents or contents.skipped


def texts_of(section):
    functions, _ = find_functions_in(section)
    return {name: text for name, text, _ in prepare_functions(functions, Preparation())}


def test_aliases_inner_entries_and_chained_pieces_make_one_function():
    starts = [
        Start(0, 2, "long_alias"),
        Start(0, 2, "f"),
        Start(1, 0, "way_in"),
        Start(2, 1, "g"),
        Start(3, 1, continues=0),
    ]
    section = Section(".text", 0, b"\x55\x5d\xc3\xf4", X64, starts)
    assert texts_of(section) == {"f": "push rbp\npop rbp\nhlt\n", "g": "ret\n"}


@pytest.mark.parametrize(
    ("architecture", "code", "expected"),
    [
        ("x86-32", "e8 0b000000 c3" + "90" * 10 + "40 c3", ("call 16\nret\n", "inc eax\nret\n")),
        ("ppc", "48000011 4e800020" + "60000000" * 2 + "4e800020", ("bl 16\nblr\n", "blr\n")),
        ("mips", "0c000004" + "00" * 12 + "03e00008 00000000", ("jal 16\nnop\n", "jr ra\nnop\n")),
        ("aarch64", "04000094 c0035fd6" + "1f2003d5" * 2 + "c0035fd6", ("bl 16\nret\n", "ret\n")),
    ],
)
def test_without_tables_functions_are_found_from_calls(architecture, code, expected):
    section = Section(".text", 0, bytes.fromhex(code), ARCHITECTURES[architecture])
    assert texts_of(section) == dict(zip(("sub_0", "sub_10"), expected, strict=True))


def test_much_code_outside_every_function_is_reported():
    section = Section(".text", 0, b"\xc3" + b"\x55" * 5000, X64, [Start(0, 1)])
    assert find_functions_in(section)[1] == [
        (".text", "5,000 bytes of data or code are in no known function")
    ]


@pytest.mark.parametrize("name", ["arm/sample-arm.elf", "arm/sample-thumb.elf"])
def test_arm_constants_and_modes_are_found_without_symbols(name):
    expected = dict(read(data_of(name)).documents)
    binary = lief.ELF.parse(data_of(name))
    for function in ("main", "sum_squares", "blend", "record", "scramble"):
        symbol = binary.get_symbol(function)
        address = symbol.value & ~1
        code = bytes(binary.get_content_from_virtual_address(address, symbol.size))
        section = Section(".text", address, code, ARCHITECTURES["arm"], [Start(address)])
        assert list(texts_of(section).values()) == [expected[function]]


def test_arms_unwind_table_counts_from_each_entry():
    table = struct.pack("<4I", 0x7FFFFF00, 1, 0x10, 1)
    assert list(exidx_starts(table, 0x1000)) == [0xF00, 0x1018]
