"""Assembly as other tools write it: a small file for each way of misreading it."""

import pytest
from recorded import DATA, recorded

import tokenloom as tl
from tokenloom.domains.assembly import ASSEMBLY
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError

FOLDER = DATA / "cases" / "listings"
CASES = {case["file"]: case for case in recorded("cases/listings/expected.json")}
REFUSED = ["numbered-json.json"]


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])
def test_the_documents_are_the_right_ones(name):
    corpus = tl.read_corpus(FOLDER / name, **CASES[name]["options"])
    assert (corpus.domain, corpus.texts()) == ("assembly", CASES[name]["documents"])
    assert all(place.endswith(".rodata") for place, _ in corpus.skipped)


@pytest.mark.parametrize("name", REFUSED)
def test_a_table_of_numbered_instructions_is_refused(name):
    with pytest.raises(TokenloomError, match="column"):
        tl.read_corpus(FOLDER / name)


@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith(".json")])
def test_text_pasted_from_a_web_page_gives_the_same(name):
    text = (FOLDER / name).read_text(encoding="utf-8").replace(" ", "\xa0").replace("\n", " \r\n")
    assert ASSEMBLY.prepare(text, Preparation()) == ("".join(CASES[name]["documents"]), {})


@pytest.mark.parametrize("name", ["cortex_m", "armv8_a32", "nasm_style"])
def test_an_object_file_gives_what_its_source_says(name):
    binary, source = (tl.read_corpus(FOLDER / f"{name}.{suffix}") for suffix in "os")
    assert not binary.skipped
    assert binary.texts() == source.texts()


def test_a_dollar_sign_is_part_of_a_symbol():
    corpus = tl.read_corpus(FOLDER / "rust.s", mask_addresses=True)
    assert corpus.texts() == ["leaq ADDR ( %rip ) %rax\ncallq ADDR\ncallq ADDR\nretq\n"]
