import hashlib

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS, recorded

from tokenloom.bundle import SAMPLE_DATA
from tokenloom.domains.domain import Preparation
from tokenloom.domains.loda import LODA
from tokenloom.domains.loda.syntax import indent, split_lines, why_invalid

PLAIN = Preparation()
TRIPLES = LODA.form_named("triples")
PROGRAM = "#offset 1\nmov $1,-5\nlpb $0\nadd $$1,$0\nsub $0,1\nlpe\n"
AS_PUBLISHED = (
    "; A000001: Anything.\n; 1,2,3\n\n#offset 1\n\n"
    "mov $1,-5 ; start\nlpb $0\n  add $$1,$0\n  ; step\n  sub $0,1\nlpe\n"
)

FRAGMENTS = st.sampled_from(
    [
        *("mov", "ADD", "lpb", "lpe", "nop", "dbg", "#offset", "#", "$1", "$$2", "$", "-", "0"),
        *("1", "007", " ", "  ", "\t", ",", ";", "\n", "\r", "\u2028", "ADDR", "<|mask|>", "<;>"),
        *("mov $1,5\n", "  lpb $0\n", "lpb $0,1\n", "#offset 1\n", "lpe\n", "; note\n"),
    ]
)
NEARLY_LODA = st.lists(FRAGMENTS | st.text(max_size=2), max_size=12).map("".join)
PREPARATIONS = st.sampled_from([PLAIN, Preparation(special_tokens=("<;>", "ADD"))])


def prepare_one(text, preparation=PLAIN):
    return LODA.prepare_documents(pl.Series([text]), preparation).drop("line").row(0)


@pytest.mark.parametrize(
    "text",
    [
        PROGRAM,
        AS_PUBLISHED,
        AS_PUBLISHED.upper(),
        AS_PUBLISHED.replace("\n", "\r\n"),
        AS_PUBLISHED.replace("\n", "\r"),
        AS_PUBLISHED.replace(" ", "\t"),
        AS_PUBLISHED.replace(",", " , "),
        AS_PUBLISHED.replace("Anything", "Any\u2028thing"),
        AS_PUBLISHED.replace("lpb $0", "nop\nlpb $00,+1").rstrip(),
    ],
)
def test_every_way_of_saving_a_program_prepares_alike(text):
    assert LODA.recognises(text)
    assert LODA.prepare(text, PLAIN) == (PROGRAM, {})
    assert prepare_one(text) == (PROGRAM, None)


def test_a_half_typed_line_stays_as_typed_and_is_marked():
    prepared = LODA.prepare("; heading\nmov $1,2\n  ADD $1, ; soon", PLAIN)
    assert prepared == ("mov $1,2\n  ADD $1, ; soon\n", {1: '"ADD $1," needs a source operand.'})


def test_a_broken_program_gets_a_problem_and_spares_its_neighbours():
    texts = pl.Series(["add $0,1", "; heading\n\nmov $1\n", PROGRAM, None])
    assert LODA.prepare_documents(texts, PLAIN).rows() == [
        ("add $0,1\n", None, None),
        (None, '"mov $1" needs a source operand.', 3),
        (PROGRAM, None, None),
        ("", None, None),
    ]


@pytest.mark.parametrize("token", ["ADDR", "<|endoftext|>", "[MASK]", "<BIG_1>", "My;Token"])
def test_placeholders_stay(token):
    preparation = Preparation(special_tokens=("My;Token",))
    typed, expected = f"  MOV $1, {token} ; note\n{token}", f"mov $1,{token}\n{token}\n"
    assert LODA.prepare(typed, preparation) == (expected, {})
    assert prepare_one(typed, preparation) == (expected, None)


@given(NEARLY_LODA, PREPARATIONS)
def test_prepare_is_idempotent(text, preparation):
    once = LODA.prepare(text, preparation).text
    assert LODA.prepare(once, preparation).text == once


@given(st.lists(NEARLY_LODA, max_size=8), PREPARATIONS)
def test_documents_are_prepared_as_typed_text_is(texts, preparation):
    rows = LODA.prepare_documents(pl.Series(texts, dtype=pl.String), preparation).rows()
    for text, (prepared, problem, _) in zip(texts, rows, strict=True):
        typed = LODA.prepare(text, preparation)
        assert prepared == (None if typed.unread else typed.text)
        assert bool(problem) == bool(typed.unread)


@given(NEARLY_LODA | st.sampled_from(list(HARD_STRINGS.values())))
def test_any_text_gets_an_answer(text):
    LODA.recognises(text)
    TRIPLES.from_form(text)
    if LODA.prepare(text, PLAIN).unread:
        assert why_invalid(text).startswith("line ")
    covered = "".join(text[start:end] for start, end, _ in LODA.roles(text))
    assert covered == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("mov", 'line 1: "mov" needs a target operand.'),
        ("mov $1,2,3", "more than two operands"),
        ("mov $1,0x10", 'has "0x10" where an operand'),
        ("mov $-1,2", "negative cell"),
        ("cmp $1,2", '"equ"'),
        ("#colour 1", "#offset"),
        ("#offset x", "whole number"),
        ("\nmov 3,$1", 'line 2: "mov 3,$1" has a constant as its target'),
        ("lpb $0\nlpe\nlpe", 'line 3: "lpe" ends a loop'),
        ("lpb $0\nlpb $1\nlpe", 'line 1: "lpb $0" begins a loop'),
        ("mov $1,<|unk|>", "<|unk|>"),
    ],
)
def test_invalid_programs_are_explained(text, reason):
    assert reason in why_invalid(text)


def test_a_runaway_line_gives_a_short_message():
    assert len(why_invalid("mov $1," + "x" * 100_000)) < 250


def test_calls_to_other_programs_are_valid():
    assert why_invalid("#inputs 2\nprg $1,2\n") is None


def test_triples_go_there_and_back():
    respelled = TRIPLES.to_form(pl.Series([PROGRAM])).item()
    assert respelled == "mov $1 -5\nlpb $0 1\nadd $$1 $0\nsub $0 1\nlpe 0 0\n"
    for spelling in (respelled, " ".join(respelled.split()), "\n".join(respelled.split())):
        assert TRIPLES.from_form(spelling) == PROGRAM.removeprefix("#offset 1\n")


@pytest.mark.parametrize("text", [PROGRAM, AS_PUBLISHED, "add $0,1 ; then add 1 2\n", "mov $1"])
def test_restore_leaves_other_text(text):
    assert TRIPLES.from_form(text) == text


def test_directives_are_not_units():
    texts = pl.Series([PROGRAM, "", "#offset 1\n"])
    assert LODA.count_units(texts).to_list() == [5, 0, 0]


def test_roles():
    text = "#offset 1\nadd $$1,-5\n"
    assert [(text[start:end], role) for start, end, role in LODA.roles(text)] == [
        ("#offset", "mnemonic"),
        ("1", "number"),
        ("add", "mnemonic"),
        ("$$1", "register"),
        (",", "punctuation"),
        ("-5", "number"),
    ]


def test_indentation_stays_in_proportion():
    assert len(indent(["lpb $0"] * 20_000)) < 250 * 20_000


@pytest.mark.parametrize(
    "text", ["mov $1\n", "#offset 1\n", "; A001477: Nothing to do.\n", "; x\n" * 200 + PROGRAM]
)
def test_odd_programs_are_still_loda(text):
    assert LODA.recognises(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "; only a comment\n",
        "nop\nnop\n",
        "; exit\nsection .text\n_start:\n  mov eax,1\n  add ebx,2\n  int 0x80\n",
        "mov $1,%eax\nadd $2,%ebx\n",
        "add $1,$2,$3\nsub $4,$5,$6\n",
        "Add $5 to the bill.\n",
    ],
)
def test_other_text_is_not_loda(text):
    assert not LODA.recognises(text)


def test_no_real_listing_is_loda():
    listings = [path for path in (DATA / "listings").glob("*/*") if path.suffix in (".s", ".txt")]
    assert listings
    assert not any(LODA.recognises(path.read_text(encoding="utf-8")) for path in listings)


def test_the_samples_are_distinct_valid_programs():
    texts = [path.read_text(encoding="utf-8") for path in (SAMPLE_DATA / "loda").iterdir()]
    assert all(LODA.recognises(text) and why_invalid(text) is None for text in texts)
    assert len({LODA.prepare(text, PLAIN).text for text in texts}) == len(texts) >= 100


def test_the_real_corpus(test_data):
    facts = recorded("expected/loda/corpus.json")
    programs = pl.read_parquet(test_data / "corpora/loda/programs.parquet")["program"]
    prepared = LODA.prepare_documents(programs, PLAIN)["text"]
    stream = TRIPLES.to_form(prepared).str.replace_all("\n", " ").str.strip_chars_end() + "\n"
    digest = hashlib.sha256(stream.str.join().item().encode()).hexdigest()
    assert digest == facts["token_stream_sha256"]
    assert LODA.count_units(prepared).sum() == facts["operations"]
    assert [indent(split_lines(text)) for text in prepared[::50]] == programs[::50].to_list()
    assert all(map(LODA.recognises, programs[::50]))
