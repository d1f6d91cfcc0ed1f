"""The corpora in tests/data/cases/corpora, each of which is easy to misread in silence."""

import pytest
from recorded import DATA

import tokenloom as tl

CASES = DATA / "cases" / "corpora"
WEAVERS = [
    f"The weaver number {n} set the warp, then wove {3 * n} rows of blue weft before the evening "
    "bell."
    for n in range(30)
]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("short-first-row.csv", ['"Great product"', "--column", "--no-header"]),
        ("one-quote.csv", ["one-quote.csv, line 7: a quotation mark"]),
        ("khmer.csv", ['"title" and "body"', "--column"]),
        ("mixed-keys.jsonl", ['"text" and "content"', "--column"]),
        ("chat-turns.jsonl", ['"system" and "turns"', "--column"]),
        ("c-repo", ["assembly in f0.o", "text in f0.c and 3 more", "--domain"]),
        ("cut.tar", ["cut.tar cannot be read: it is cut off"]),
        ("stray-byte.txt", ["stray-byte.txt, line 21: the byte 0xE9"]),
    ],
)
def test_what_is_in_doubt_is_a_message(run, name, words):
    printed = run("prepare", CASES / name, status=2)
    assert printed.out == ""
    assert [word for word in words if word not in printed.err] == []
    assert "--encoding" not in printed.err


@pytest.mark.parametrize(
    ("name", "options", "texts"),
    [
        ("short-first-row.csv", {"header": False}, ["Great product", *WEAVERS]),
        ("chat.jsonl", {}, [f"hi {n}\n\nhello" for n in range(20)]),
        ("chat-turns.jsonl", {"column": "turns"}, WEAVERS),
        ("csv-crlf-in-cell.csv", {}, ["warp and\r\nweft"]),
        ("data.jsonl.1", {}, WEAVERS),
        ("excel-unicode.txt", {}, WEAVERS),
        ("hf-save-to-disk", {}, WEAVERS),
        ("zst-folder", {}, WEAVERS),
        (
            "c-repo",
            {"domain": "text"},
            [f"int f{n}(int x) {{ return x * {n + 2}; }}\n" for n in range(4)],
        ),
    ],
    ids=range(9),
)
def test_the_rest_is_read_exactly(name, options, texts):
    assert tl.read_corpus(CASES / name, **options).texts() == texts


def test_the_shell_reads_a_table_with_no_header(run):
    assert "31 documents" in run("prepare", CASES / "short-first-row.csv", "--no-header").err


def test_shards_whose_ids_restart_are_not_translations():
    assert not tl.read_corpus(CASES / "false-parallel").is_parallel
