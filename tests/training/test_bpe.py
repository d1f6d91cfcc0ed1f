import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import HARD_STRINGS, THIRTY_DOCUMENTS

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.training import counting
from tokenloom.training.train import train_sizes

CORPUS = tl.Corpus.from_texts(THIRTY_DOCUMENTS)
HELD_OUT_BINARIES = ("bash", "curl", "sqlite")


@pytest.mark.parametrize("domain", ["assembly", "loda", "text"])
def test_every_hard_string_comes_back_exactly(domain):
    trained = tl.train(tl.read_corpus(SAMPLE_DATA / domain), vocab_size=1000)
    assert trained.domain == domain
    for tokenizer in (trained, tl.load_tokenizer(f"starter/{domain}")):
        for text in HARD_STRINGS.values():
            assert tokenizer.decode(tokenizer.encode(text)) == text


@given(st.text())
def test_any_text_comes_back_exactly(text):
    tokenizer = tl.train(tl.Corpus.from_texts([text, "warp"]), vocab_size=280)
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_one_run_gives_what_training_at_each_size_gives():
    run = train_sizes(CORPUS, [300, 400, 500], boundaries="gpt2")
    for size, tokenizer in run.tokenizers.items():
        direct = tl.train(CORPUS, vocab_size=size, boundaries="gpt2")
        assert (tokenizer.spec, tokenizer.facts) == (direct.spec, direct.facts)


def test_the_curve_is_the_held_out_token_count_at_every_size():
    training, held_out = THIRTY_DOCUMENTS[:20], THIRTY_DOCUMENTS[20:]
    run = train_sizes(
        tl.Corpus.from_texts(training * 2),
        [400],
        special_tokens=["the"],
        held_out=tl.Corpus.from_texts(held_out),
    )
    assert run.curve[:, 0].tolist() == list(range(260, 401))
    for size, tokens in run.curve.tolist():
        assert sum(map(len, run.tokenizers[400].resize(size).encode_batch(held_out))) == tokens


def test_held_out_text_changes_no_merge():
    run = train_sizes(CORPUS, [2000], held_out=tl.Corpus.from_texts(["zzzz qqqq"] * 1000))
    assert run.tokenizers[2000].spec == tl.train(CORPUS, vocab_size=2000).spec


def test_no_merge_is_spent_on_a_special_token():
    corpus = tl.Corpus.from_texts(["call <FUNC>\njmp <FUNC>"] * 20)
    tokenizer = tl.train(corpus, vocab_size=300, special_tokens=["<FUNC>"])
    assert tokenizer.encode("<FUNC>") == tokenizer.encode("<FUNC>", plain=True) == [3]
    learned = b" ".join(token.bytes for token in tokenizer.tokens if token.kind == "learned")
    assert b"call" in learned
    assert not set(learned) & set(b"<FUNC>")


def test_a_control_token_spelled_in_the_corpus_is_never_learned():
    corpus = tl.Corpus.from_texts(["<|pad|>", "<|endoftext|>"] * 20)
    tokenizer = tl.train(corpus, vocab_size=400, boundaries="instruction")
    assert tokenizer.encode("<|pad|><|endoftext|><|mask|>") == [0, 1, 2]
    for text in ("<|pad|>", "<|endoftext|>"):
        ids = tokenizer.encode(text, plain=True)
        assert len(ids) == 2
        assert tokenizer.decode(ids) == text


def test_tokens_that_hold_spaces_survive_saving(tmp_path):
    program = "mov $1,$0\nadd $1,2\nmov $0,$1\n"
    tokenizer = tl.train(tl.Corpus.from_texts([program] * 20, domain="loda"), vocab_size=400)
    tokenizer.save(tmp_path / "saved")
    assert len(tokenizer.encode(program)) == 3
    assert tl.load_tokenizer(tmp_path / "saved").encode(program) == tokenizer.encode(program)


def test_adding_counts_up_along_the_way_changes_nothing(monkeypatch):
    whole = tl.train(CORPUS, vocab_size=600)
    monkeypatch.setattr(counting, "_ROWS_BEFORE_ADDING", 1)
    shards = [tl.Corpus.from_texts([text]).shards[0] for text in THIRTY_DOCUMENTS]
    assert tl.train(tl.Corpus("parts", "text", tuple(shards)), vocab_size=600).spec == whole.spec


def test_real_assembly_takes_at_most_2_3_tokens_an_instruction_and_loses_nothing(test_data):
    files = sorted((test_data / "corpora" / "assembly").glob("*.parquet"))
    training = tl.read_corpus([file for file in files if file.stem not in HELD_OUT_BINARIES])
    held_out = tl.read_corpus([file for file in files if file.stem in HELD_OUT_BINARIES]).texts()
    tokenizer = tl.train(training, vocab_size=4691)
    encoded = tokenizer.encode_batch(held_out)
    assert sum(text.count("\n") for text in held_out) == 546_372
    assert sum(map(len, encoded)) / 546_372 <= 2.3
    assert [tokenizer.decode(ids) for ids in encoded] == held_out


@pytest.mark.transformers
def test_held_out_tokens_are_within_half_a_percent_of_the_librarys_trainer(test_data):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    texts = tl.read_corpus(test_data / "corpora" / "text" / "docs.parquet").texts()
    training, held_out = texts[::10], texts[5::20]
    theirs = Tokenizer(models.BPE())
    theirs.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=8192, initial_alphabet=alphabet, show_progress=False)
    theirs.train_from_iterator(training, trainer)
    ours = tl.train(tl.Corpus.from_texts(training), vocab_size=8192 + 3, boundaries="gpt2")
    counts = [sum(map(len, tokenizer.encode_batch(held_out))) for tokenizer in (ours, theirs)]
    assert np.divide(*counts) == pytest.approx(1, abs=0.005)
