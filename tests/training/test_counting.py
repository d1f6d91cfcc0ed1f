import sys
from collections import Counter

import polars as pl
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import HARD_STRINGS

import tokenloom as tl
from tokenloom.tokenizer.boundaries import BOUNDARIES, find_boundaries
from tokenloom.training.counting import count_between_seams, cut_into_chunks, remove_special_tokens

PARTS = [
    *" \n\r\t/.aB1é織\u0301\xa0\u2028\u3000\x85\x1c",
    "  ",
    "'s",
    "'LL",
    "12345",
    "9876",
    "\n\n",
]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS), max_size=20).map("".join), max_size=4)
OWN_EXPRESSIONS = [r"[a-z]+", r"^.|\d(?=\d)", r"\s*$"]


def chunks_of(texts, name):
    boundaries = find_boundaries(name)
    stretches = count_between_seams(pl.Series(texts, dtype=pl.String), boundaries)
    return dict(cut_into_chunks(stretches, boundaries).rows())


def matches_in(texts, name):
    return Counter(
        chunk for text in texts for chunk in regex.findall(BOUNDARIES[name].pattern, text)
    )


@pytest.mark.parametrize("name", BOUNDARIES)
@settings(max_examples=200)
@given(texts=TEXTS)
def test_cutting_at_seams_first_gives_the_expressions_own_chunks(name, texts):
    assert chunks_of(texts, name) == matches_in(texts, name)


@pytest.mark.parametrize("name", BOUNDARIES)
def test_long_documents_with_many_distinct_chunks_are_counted_whole(name):
    texts = [
        "".join(f"mov r{n % 977} {n * 7919}  \n" for n in range(12_000)),
        "7" * 30_000,
        *HARD_STRINGS.values(),
    ]
    assert chunks_of(texts, name) == matches_in(texts, name)


def test_seams_know_every_whitespace_character():
    spaces = regex.findall(r"\s", "".join(map(chr, range(sys.maxunicode))))
    near = {chr(ord(space) + step) for space in spaces for step in (-1, 0, 1)}
    texts = [f"a  {character}b{character}{character}c" for character in sorted(near)]
    assert chunks_of(texts, "gpt2") == matches_in(texts, "gpt2")


@pytest.mark.parametrize("name", [*BOUNDARIES, *OWN_EXPRESSIONS])
@settings(max_examples=25)
@given(texts=TEXTS.filter(any))
def test_counting_and_encoding_cut_alike(name, texts):
    """Trained to the end, each counted chunk is one token, so tokens show the engine's cuts."""
    tokenizer = tl.train(tl.Corpus.from_texts(texts * 2), vocab_size=5000, boundaries=name)
    tokens = Counter(tokenizer.decode([one]) for text in texts for one in tokenizer.encode(text))
    assert tokens == chunks_of(texts, name)


def test_the_longer_of_two_special_tokens_is_cut_out_first():
    around, found = remove_special_tokens(pl.Series(["a<F>>b<F>", "c"]), ["<F>", "<F>>"])
    assert sorted(filter(None, around)) == ["a", "b", "c"]
    assert dict(found.rows()) == {"<F>>": 1, "<F>": 1}
