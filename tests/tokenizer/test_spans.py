import re
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS, THIRTY_DOCUMENTS, recorded

from tokenloom import load_tokenizer
from tokenloom.training import ALGORITHMS

GPT2, BERT, T5 = "openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"
SMOL, XLM = "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"
TEXTS = [*HARD_STRINGS.values(), *THIRTY_DOCUMENTS]


def pieces_of(tokenizer, text, **options):
    split = tokenizer.split(text, **options)
    assert "".join(piece.text for piece in split.pieces) == split.text
    assert [id for piece in split.pieces for id in piece.ids] == split.ids
    assert all(piece.text or piece.ids for piece in split.pieces)
    return [(piece.text, len(piece.ids)) for piece in split.pieces]


def assert_within_offsets(tokenizer, text, spans):
    """Every visible character that the library gives a token is in the piece of that token."""
    pieces = tokenizer.split(text).pieces
    ends = accumulate(len(piece.text) for piece in pieces)
    ours = [
        range(end - len(p.text), end) for p, end in zip(pieces, ends, strict=True) for _ in p.ids
    ]
    for id, span, (start, end) in zip(tokenizer.encode(text), ours, spans, strict=True):
        if tokenizer.tokens[id].bytes.strip():
            assert all(at in span for at in range(start, end) if not text[at].isspace()), text


@pytest.mark.parametrize("name", [GPT2, BERT, T5])
def test_recorded_ids_and_spans(public, name):
    for case in recorded("cases/spans.json")["cases"].values():
        assert public(name).split(case["text"]).ids == case[name]["ids"]
        assert_within_offsets(public(name), case["text"], case[name]["spans"])


@pytest.mark.transformers
@pytest.mark.parametrize("name", [GPT2, BERT, T5, SMOL, XLM])
def test_pieces_agree_with_the_offsets_of_tokenizers(public, hub_file, name):
    from tokenizers import Tokenizer

    oracle = Tokenizer.from_file(str(hub_file(name)))
    for text in TEXTS:
        # Once it has dropped a control character, the library's own offsets can lag behind.
        if name in (GPT2, BERT) or not re.search(r"[\x00-\x08\x0e-\x1f]", text):
            offsets = oracle.encode(text, add_special_tokens=False).offsets
            assert_within_offsets(public(name), text, offsets)


@pytest.mark.parametrize(
    "algorithm", ["bpe", "unigram", "sentencepiece-bpe", "wordpiece", "word", "char"]
)
@pytest.mark.parametrize("plain", [False, True])
def test_each_piece_of_ours_is_the_text_of_its_tokens(trained, algorithm, plain):
    tokenizer = trained(algorithm)
    for text in TEXTS:
        pieces_of(tokenizer, text, plain=plain)
        for piece in tokenizer.split(text, plain=plain).pieces:
            if tokenizer.unknown_id in piece.ids:
                assert piece.text
                assert len(piece.ids) == 1
            else:
                data = b"".join(tokenizer.tokens[id].bytes for id in piece.ids)
                assert data.decode().replace("▁", " ") == piece.text.replace("▁", " ")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@settings(max_examples=25)
@given(parts=st.lists(st.text(max_size=4) | st.sampled_from(["<|unk|>", "[UNK]", " ", "\n", "##"])))
def test_pieces_cover_any_text_once(trained, algorithm, parts):
    pieces_of(trained(algorithm), "".join(parts))


@pytest.mark.parametrize("source", [(BERT,), (T5,), (T5, "spiece.model"), (SMOL,)], ids=str)
def test_pieces_of_public_models_cover_hard_strings_once(public, source):
    for text in TEXTS:
        pieces_of(public(*source), text)


def test_a_character_over_several_tokens_is_one_piece(public):
    assert public(GPT2).split("織る").pieces == [("織", [163, 117, 242]), ("る", [25748])]


@pytest.mark.parametrize("file", ["tokenizer.json", "spiece.model"])
def test_a_lone_word_start_covers_the_space(public, file):
    t5 = public(T5, file)
    assert pieces_of(t5, "weave a rug") == [("weave", 1), (" ", 1), ("a", 1), (" rug", 1)]
    assert pieces_of(t5, "a織物b") == [("", 1), ("a", 1), ("織物", 1), ("b", 1)]


def test_a_dropped_byte_is_a_piece_with_no_ids(public):
    assert public(SMOL).split("a\x04b").pieces == [("a", [81]), ("\x04", []), ("b", [82])]


def test_normalised_text_is_shown_as_typed(public, qwen3):
    assert pieces_of(public(BERT), "The  CAFE\u0301 🧵x[MASK]") == [
        ("The", 1),
        ("  ", 0),
        ("CAFE\u0301", 1),
        (" 🧵x", 1),
        ("[MASK]", 1),
    ]
    assert pieces_of(qwen3, "a cafe\u0301!") == [("a", 1), (" cafe\u0301", 1), ("!", 1)]


def test_each_unknown_token_covers_its_own_text(trained):
    assert pieces_of(trained("char"), "a☂☃a") == [("a", 1), ("☂", 1), ("☃", 1), ("a", 1)]
    assert pieces_of(trained("word"), "qqq zzzz\t\tqq")[:2] == [("qqq", 1), (" zzzz", 1)]


def test_layout_that_a_form_restores_is_not_lost(trained):
    assert pieces_of(trained("triples"), "mov $1,$0\nlpe")[:4] == [
        ("mov", 1),
        (" $1", 1),
        (" $0\n", 1),
        ("lpe", 1),
    ]


def test_undertales_own_file_shows_what_it_cannot_spell():
    undertale = load_tokenizer(DATA / "expected/undertale/tokenizer.json")
    assert pieces_of(undertale, "orr\nret") == [("or", 1), ("r", 1), (" [NEXT]", 1), (" ret", 1)]
