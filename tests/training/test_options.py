"""`digits`, `normalizer` and `control_tokens`, in `train` and `compare`."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor

import tokenloom as tl
from tokenloom.experiments.recommendation import with_recommendation
from tokenloom.experiments.scores import Score
from tokenloom.tokenizer import FORMATS
from tokenloom.tokenizer.backends.huggingface import Engine
from tokenloom.tokenizer.boundaries import BOUNDARIES, Seams
from tokenloom.tokenizer.pipeline import TRAINING_NORMALIZERS, Pipeline
from tokenloom.training import ALGORITHMS
from tokenloom.training.counting import count_between_seams, cut_into_chunks

TEXTS = [
    f"Loom {n} wove 123456 rows <ROW> ﬁne Cafe\u0301 ΟΔΟΣ r8 <|turn|>\n<|turn|>" for n in range(200)
]
CORPUS = tl.Corpus.from_texts(TEXTS)


def longest_number(tokenizer):
    stored = (token.bytes for token in tokenizer.tokens)
    return max(len(number) for text in stored for number in re.findall(b"[0-9]*", text))


@pytest.mark.parametrize("digits", [1, 2, 6])
@pytest.mark.parametrize("boundaries", [*BOUNDARIES, r"\S+"])
def test_digits_is_the_longest_number_in_a_token(boundaries, digits):
    tokenizer = tl.train(CORPUS, vocab_size=600, boundaries=boundaries, digits=digits)
    assert longest_number(tokenizer) == digits
    used = Counter(tokenizer.encode_batch(TEXTS).ids.tolist())
    assert tokenizer.facts.token_counts == tuple(used[id] for id in range(tokenizer.vocab_size))


@pytest.mark.parametrize("algorithm", ["unigram", "sentencepiece-bpe", "wordpiece", "word"])
def test_other_algorithms_keep_to_the_digits(algorithm):
    assert longest_number(tl.train(CORPUS, vocab_size=400, algorithm=algorithm, digits=2)) == 2


@pytest.mark.parametrize("digits", [1, 2])
@pytest.mark.parametrize("name", BOUNDARIES)
@settings(max_examples=20)
@given(st.lists(st.text("0123٣² \n\taZ'-", max_size=30), min_size=4, max_size=4))
def test_the_fast_counter_cuts_digits_as_tokenizers_does(name, digits, texts):
    pipeline = Pipeline.of(BOUNDARIES[name], digits)
    [boundaries] = pipeline.boundaries()
    assert boundaries.seams is not Seams.NONE
    counted = dict(
        cut_into_chunks(count_between_seams(pl.Series(texts), boundaries), boundaries).rows()
    )
    vocab = {text: id for id, text in enumerate(["<unk>", *counted])}
    engine = Engine(pipeline.write({"type": "WordLevel", "vocab": vocab, "unk_token": "<unk>"}))
    found = Counter(id for text in texts for id in engine.encode(text))
    assert found == {vocab[text]: count for text, count in counted.items()}
    assert not any(regex.search(rf"\p{{N}}{{{digits + 1}}}", text) for text in counted)


@pytest.mark.parametrize("boundaries", BOUNDARIES)
def test_digits_still_fit_a_format_with_one_expression(boundaries, tmp_path):
    tokenizer = tl.train(CORPUS, vocab_size=400, boundaries=boundaries, digits=2)
    tokenizer.export(tmp_path, format="tiktoken", verify_on=CORPUS)
    assert tl.load_tokenizer(tmp_path).encode(TEXTS[0]) == tokenizer.encode(TEXTS[0])


@pytest.mark.parametrize(
    ("normalizer", "expected"),
    [("nfc", "<ROW> ﬁÉΣ"), ("nfkc", "<ROW> fiÉΣ"), ("lowercase", "<ROW> ﬁe\u0301σ")],
)
def test_a_normalizer_changes_text_and_loses_none(normalizer, expected, tmp_path):
    tl.train(CORPUS, vocab_size=400, normalizer=normalizer, special_tokens=["<ROW>"]).save(tmp_path)
    tokenizer, text = tl.load_tokenizer(tmp_path), "<ROW> ﬁE\u0301Σ"
    assert tokenizer.decode(tokenizer.encode(text)) == expected
    used = Counter(tokenizer.encode_batch(TEXTS).ids.tolist())
    assert tokenizer.facts.token_counts == tuple(used[id] for id in range(tokenizer.vocab_size))
    split = tokenizer.split(text)
    assert split.round_trips
    assert normalizer in split.changes[0]
    for findings in (tl.check(tokenizer, CORPUS), tl.check(tokenizer)):
        assert not findings.loses_text
        assert "as training was asked" in str(findings)
    for format in ("tiktoken", "gpt2", "opennn"):
        assert "normalizer" in FORMATS[format].refusal(tokenizer)
    tokenizer.export(tmp_path / "exported", format="huggingface")


def test_real_loss_still_shows_under_a_normalizer():
    tokenizer = tl.train(CORPUS, vocab_size=30, algorithm="word", normalizer="lowercase")
    assert tl.check(tokenizer, CORPUS).loses_text


def test_compare_varies_digits_and_normalizers(tmp_path):
    experiment = tl.compare(
        CORPUS,
        vocab_sizes=[280],
        algorithms=["bpe", "unigram"],
        normalizer=[None, "lowercase"],
        digits=[1, None],
        chat="chatml",
        keep_near_copies=True,
    )
    experiment = tl.load_experiment(experiment.save(tmp_path / "saved"))
    table = experiment.table.query("algorithm == 'bpe'")
    names = ["bpe-1digit-280", "bpe-280", "bpe-lowercase-1digit-280", "bpe-lowercase-280"]
    assert list(table["name"]) == names
    assert list(table["normalizer"].notna()) == [False, False, True, True]
    assert set(table["round_trip"]) == {1}
    assert len({experiment.measurements[name].total.bytes for name in names}) == 1
    documents = experiment.measurements["bpe-280"].total.documents
    assert f"lowercase normalizer changes {documents} of {documents}" in experiment.notes[0]
    assert experiment.recommendation.name == "bpe-280"
    assert "takes no `normalizer=`" in experiment.failures["unigram-lowercase"]
    assert experiment.options["digits"] == [1, None]
    assert all(experiment.tokenizers[name].chat_template for name in names)


def test_scores_do_not_choose_a_normalizer():
    experiment = tl.compare(
        CORPUS, vocab_sizes=[280], normalizer=["lowercase", None], keep_near_copies=True
    )
    losses = {"bpe-280": 2.0, "bpe-lowercase-280": 1.0}
    scored = {
        name: replace(each, scores=[Score(0, losses[name], losses[name], [], 0)])
        for name, each in experiment.measurements.items()
    }
    recommended = with_recommendation(replace(experiment, measurements=scored)).recommendation
    assert recommended.name == "bpe-280"
    assert "decide nothing yet" not in " ".join(recommended.advice)


@pytest.mark.parametrize("algorithm", ["bpe", "sentencepiece-bpe"])
def test_extending_keeps_to_the_digits(algorithm):
    base = tl.train(CORPUS, vocab_size=320, algorithm=algorithm, digits=2)
    more = tl.Corpus.from_texts(["weft 654321"] * 9)
    extended = tl.extend(base, more, new_tokens=30, held_out=0)
    assert extended.vocab_size > base.vocab_size
    assert longest_number(extended) == 2


def test_sentencepiece_knows_the_start_token():
    tokenizer = tl.train(CORPUS, vocab_size=400, algorithm="unigram", control_tokens=["<s>"])
    processor = SentencePieceProcessor(model_proto=tokenizer.backend.sentencepiece)
    assert processor.bos_id() == tokenizer.role_id("start") == 4


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_no_document_spells_a_control_token(algorithm):
    domain = {"undertale": "assembly", "triples": "loda"}.get(algorithm)
    corpus = tl.read_corpus(f"sample/{domain}").sample(20_000) if domain else CORPUS
    tokenizer = tl.train(corpus, vocab_size=900, algorithm=algorithm, control_tokens=["<|turn|>"])
    [id] = tokenizer.encode("<|turn|>")
    assert tokenizer.tokens[id].kind == "control"
    assert tokenizer.facts.token_counts[id] == 0
    for text in tokenizer.pipeline.control_tokens:
        ids = tokenizer.encode_batch([text, f"a\n{text}\n"], plain=True).ids
        assert "control" not in {tokenizer.tokens[each].kind for each in ids}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"digits": 0}, "from 1 to 20"),
        ({"digits": True}, "from 1 to 20"),
        ({"digits": 1, "algorithm": "char"}, "char algorithm takes no `digits=`"),
        ({"normalizer": "nfd"}, ", ".join(TRAINING_NORMALIZERS)),
        ({"control_tokens": ["the"]}, "cannot be a control token"),
        ({"control_tokens": ["<a b>"]}, "cannot be a control token"),
        ({"chat": "chatml", "special_tokens": ["<|im_end|>"]}, "cannot be added as a special"),
        ({"chat": "{% if %}"}, "The chat template, line 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(tl.TokenloomError, match=message):
        tl.train(CORPUS, vocab_size=300, **options)
