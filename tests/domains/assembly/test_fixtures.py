"""One C file, as every tool prints it and as real binaries."""

from functools import cache

import pytest
from recorded import DATA, recorded

from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.assembly.listings import PRINTED_TEXT_NOTE
from tokenloom.domains.domain import Preparation

EXPECTED = recorded("listings/expected.json")
BINARY_KINDS = ("elf", "pe", "macho", "archive")
LISTINGS = [name for name, entry in EXPECTED.items() if entry["kind"] not in BINARY_KINDS]
CANONICAL = recorded("listings/canonical.x64.json")["functions"]


def data_of(name):
    return (DATA / "listings" / name).read_bytes()


@cache
def read(name, **options):
    if name in LISTINGS:
        return ASSEMBLY.read_listing(name, data_of(name).decode(), Preparation(**options))
    return ASSEMBLY.read_binary(name, data_of(name), Preparation(**options))


@pytest.mark.parametrize("name", EXPECTED)
def test_every_function_is_found_with_all_its_instructions(name):
    expected, contents = EXPECTED[name], read(name)
    optional = expected.get("optional", ())
    found = [(name, text.count("\n")) for name, text in contents.documents if name not in optional]
    assert sorted(found) == sorted(expected["functions"].items())
    assert all(place.endswith(tuple(optional)) for place, _ in contents.skipped)
    assert contents.notes == (() if expected["bytes"] else (PRINTED_TEXT_NOTE,))


@pytest.mark.parametrize("name", [name for name in EXPECTED if "same_text_as" in EXPECTED[name]])
def test_where_bytes_are_shown_the_text_is_the_binarys(name):
    expected = EXPECTED[name]
    ours, binarys = dict(read(name).documents), dict(read(expected["same_text_as"]).documents)
    for function in set(expected["functions"]) - set(expected.get("lacks_dead_nops", ())):
        if function.startswith("sub_"):
            assert ours[function] in binarys.values()
        else:
            assert ours[function] == binarys[function]


@pytest.mark.parametrize("name", EXPECTED)
def test_every_file_is_recognised(name):
    assert ASSEMBLY.recognises_binary(data_of(name)[:64]) == (name not in LISTINGS)
    assert name not in LISTINGS or ASSEMBLY.recognises(data_of(name).decode()[:4096])


@pytest.mark.parametrize("name", ["x64/sample.elf", "x64/objdump-att.txt", "x64/gdb-raw.txt"])
@pytest.mark.parametrize(("key", "masked"), [("text", False), ("masked", True)])
def test_the_text_is_the_recorded_one(name, key, masked):
    documents = dict(read(name, mask_addresses=masked).documents)
    for function, expected in CANONICAL.items():
        assert documents[function] == expected[key].replace(" [NEXT] ", "\n") + "\n"


@pytest.mark.parametrize("name", LISTINGS)
@pytest.mark.parametrize("masked", [False, True])
def test_a_pasted_listing_reads_as_the_file_does(name, masked):
    preparation = Preparation(mask_addresses=masked)
    pasted = ASSEMBLY.prepare(data_of(name).decode(), preparation)
    contents = read(name, mask_addresses=masked)
    whole = "".join(text for _, text in contents.documents)
    assert pasted.text.startswith(whole) if contents.skipped else pasted == (whole, {})
    assert ASSEMBLY.prepare(pasted.text, preparation) == pasted


@pytest.mark.parametrize("name", [n for n in LISTINGS if n != "x64/objdump-noaddresses.txt"])
def test_tabs_turned_to_spaces_and_other_line_ends_change_nothing(name):
    text = data_of(name).decode().replace("\r", "").expandtabs().replace("\n", "\r\n")
    assert ASSEMBLY.read_listing(name, text, Preparation()).documents == read(name).documents
