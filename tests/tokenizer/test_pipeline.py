from collections import Counter

import polars as pl
import pytest
from recorded import HARD_STRINGS

from tokenloom import Corpus, load_tokenizer
from tokenloom.tokenizer.backends.huggingface import Engine
from tokenloom.tokenizer.pipeline import BYTE_LEVEL, NORMALIZERS, AddedToken, Pipeline
from tokenloom.tokenizer.spec import ALPHABET, bpe_model
from tokenloom.training import ALGORITHMS
from tokenloom.training.counting import count_chunks

TEXTS = list(HARD_STRINGS.values())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_what_is_read_and_written_again_gives_the_same_ids(trained, algorithm):
    spec = trained(algorithm, special_tokens=("<F>",)).spec
    again = Pipeline.read(spec).write(spec["model"], decoder=spec["decoder"])
    assert again["added_tokens"] == spec["added_tokens"]
    for text in [*TEXTS, "a <F> <|pad|>"]:
        assert Engine(again).encode(text) == Engine(spec).encode(text)


def test_what_an_early_file_leaves_out_is_filled_in():
    nested = {"type": "Sequence", "normalizers": [{"type": "NFC"}]}
    spec = {
        "normalizer": {"type": "Sequence", "normalizers": [nested]},
        "added_tokens": [{"id": 3, "content": "<s>", "special": True}],
    }
    expected = Pipeline(({"type": "NFC"},), (), (AddedToken(3, "<s>", special=True),))
    assert Pipeline.read(spec) == expected


def test_counting_sees_the_chunks_that_encoding_does(small_qwen):
    """With a vocabulary of the counted chunks, the same pipeline finds each as often."""
    pipeline = load_tokenizer(small_qwen).pipeline
    texts = [*TEXTS, "e\u0301 <think> 12</think>"]
    counts = count_chunks(Corpus.from_texts(texts), pipeline)
    expected = dict(counts.chunks.vstack(counts.special_tokens).select("text", "count").rows())
    vocab = {text: id for id, text in enumerate(["<none>", *expected])}
    words = Pipeline(pipeline.normalizers, pipeline.pre_tokenizers[:1])
    engine = Engine(
        words.with_tokens(special=pipeline.special_tokens).write(
            {"type": "WordLevel", "vocab": vocab, "unk_token": "<none>"}
        )
    )
    found = Counter(id for text in texts for id in engine.encode(text))
    assert found == {vocab[text]: count for text, count in expected.items()}


@pytest.mark.parametrize("kind", NORMALIZERS)
def test_counting_normalizes_as_tokenizers_does(kind):
    pipeline = Pipeline(({"type": kind},))
    bytes_only = bpe_model({stored: byte for byte, stored in enumerate(ALPHABET)}, [])
    engine = Engine(pipeline.then(BYTE_LEVEL).write(bytes_only))
    theirs = [bytes(engine.encode(text)).decode() for text in TEXTS]
    assert pipeline.normalize(pl.Series(TEXTS)).to_list() == theirs != TEXTS
