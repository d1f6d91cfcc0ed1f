"""A vocabulary is shared with others, so text that occurs only once must not be in it."""

import pytest

import tokenloom as tl

SECRET = "Zqxjkvbwfyg"
TEXTS = ["the warp and the weft", "the weft and the warp", f"the loom {SECRET} the loom"]
GROUPS = ["public", "public", "private"]


def leaks(tokenizer, secret=SECRET):
    pairs = [secret[at : at + 2].encode() for at in range(len(secret) - 1)]
    return [token.stored for token in tokenizer.tokens if any(p in token.bytes for p in pairs)]


@pytest.mark.parametrize("weights", [None, {"private": 50}, {"public": 0.1}])
@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "sentencepiece-bpe", "wordpiece", "word"])
def test_text_that_occurs_once_is_not_learned_whatever_its_weight(algorithm, weights):
    corpus = tl.Corpus.from_texts(TEXTS, groups=GROUPS)
    tokenizer = tl.train(corpus, vocab_size=2000, algorithm=algorithm, group_weights=weights)
    assert leaks(tokenizer) == []
    assert len(tokenizer.encode(" loom")) == 1


@pytest.mark.parametrize("algorithm", ["bpe", "sentencepiece-bpe"])
def test_text_that_occurs_twice_is_learned(algorithm):
    tokenizer = tl.train(tl.Corpus.from_texts(TEXTS * 2), vocab_size=2000, algorithm=algorithm)
    assert len(tokenizer.encode(f" {SECRET}")) == 1


def test_recurring_merges_take_the_places_of_heavy_rare_ones():
    corpus = tl.Corpus.from_texts(TEXTS, groups=GROUPS)
    options = {"algorithm": "sentencepiece-bpe", "group_weights": {"private": 50}}
    size = tl.train(corpus, vocab_size=2000, **options).vocab_size - 2
    assert tl.train(corpus, vocab_size=size, **options).vocab_size == size


@pytest.mark.parametrize(
    ("algorithm", "domain", "line"),
    [("undertale", "assembly", "mov rax, {}\n"), ("triples", "loda", "mov $0,{}\n")],
)
def test_a_constant_that_occurs_once_is_not_learned(algorithm, domain, line):
    texts = [line.format(number) for number in (100, 100, 987654)]
    tokenizer = tl.train(
        tl.Corpus.from_texts(texts, domain=domain), vocab_size=2000, algorithm=algorithm
    )
    assert leaks(tokenizer, "987654") == []
    assert "100" in [token.stored for token in tokenizer.tokens]


@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "sentencepiece-bpe", "wordpiece"])
def test_extending_learns_none_either(algorithm):
    base = tl.train(tl.Corpus.from_texts(TEXTS[:2]), vocab_size=2000, algorithm=algorithm)
    extended = tl.extend(base, tl.Corpus.from_texts(TEXTS), new_tokens=500, held_out=0)
    assert leaks(extended) == []
    assert len(extended.encode(" loom")) == 1
