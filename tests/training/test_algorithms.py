import re
import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
from recorded import HARD_STRINGS, THIRTY_DOCUMENTS, own_domains

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.training import ALGORITHMS
from tokenloom.training.train import parse_sizes, train_sizes

SENTENCEPIECE = ["unigram", "sentencepiece-bpe"]


@cache
def corpus_for(algorithm):
    if domains := own_domains(algorithm):
        return tl.read_corpus(SAMPLE_DATA / domains[0]).sample(30_000)
    return tl.Corpus.from_texts(THIRTY_DOCUMENTS)


@cache
def trained(algorithm):
    return tl.train(corpus_for(algorithm), vocab_size=520, algorithm=algorithm)


def saved_bytes(tokenizer, folder):
    tokenizer.save(folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
class TestEveryAlgorithm:
    def test_the_same_documents_in_another_order_give_the_same_files(self, algorithm, tmp_path):
        corpus = corpus_for(algorithm)
        reordered = tl.Corpus.from_texts(corpus.texts()[::-1], domain=corpus.domain)
        again = tl.train(reordered, vocab_size=520, algorithm=algorithm)
        assert saved_bytes(again, tmp_path / "a") == saved_bytes(trained(algorithm), tmp_path / "b")

    def test_control_tokens_come_first_and_count_toward_the_size(self, algorithm):
        tokenizer = trained(algorithm)
        assert tokenizer.vocab_size <= 520
        if algorithm == "undertale":
            assert tokenizer.encode("[PAD] [UNK] [SEP] [CLS] [MASK] [NEXT]") == [0, 1, 2, 3, 4, 5]
        else:
            assert tokenizer.encode("<|pad|><|endoftext|><|mask|>") == [0, 1, 2]

    def test_a_size_too_small_is_refused_with_the_smallest_that_works(self, algorithm):
        corpus = corpus_for(algorithm)
        with pytest.raises(tl.TokenloomError, match="too small") as refusal:
            tl.train(corpus, vocab_size=2, algorithm=algorithm)
        smallest = int(re.search(r"works is (\d+)", str(refusal.value))[1])
        run = train_sizes(corpus, [smallest - 1, smallest], algorithm=algorithm)
        assert list(run.refused) == [smallest - 1]
        assert run.tokenizers[smallest].vocab_size == smallest

    def test_a_size_that_the_corpus_cannot_fill_is_reported_as_it_is(self, algorithm):
        tokenizer = tl.train(corpus_for(algorithm), vocab_size=50_000, algorithm=algorithm)
        assert tokenizer.vocab_size == len(tokenizer.vocabulary()) < 5000
        assert tokenizer.name == f"{algorithm}-{tokenizer.vocab_size}"
        assert f"only {tokenizer.vocab_size:,} of the 50,000" in tokenizer.facts.notes[-1]

    def test_token_counts_are_those_of_the_encoded_training_text(self, algorithm):
        tokenizer, corpus = trained(algorithm), corpus_for(algorithm)
        ids = tokenizer.encode_documents(corpus.head(len(corpus))["text"]).ids
        counts = np.bincount(ids, minlength=tokenizer.vocab_size)
        # A SentencePiece piece may cross the chunks that it was counted in.
        allowed = 0.03 * len(ids) if algorithm in SENTENCEPIECE else 0
        assert np.abs(counts - tokenizer.facts.token_counts).sum() <= allowed

    def test_a_special_token_is_one_token_everywhere(self, algorithm):
        tokenizer = tl.train(
            corpus_for(algorithm), vocab_size=520, algorithm=algorithm, special_tokens=["<FUNC>"]
        )
        [special] = tokenizer.encode("<FUNC>")
        assert special in tokenizer.encode("call <FUNC>", plain=True)
        assert tokenizer.decode([special]) == "<FUNC>"

    def test_nothing_to_train_on_is_a_message(self, algorithm):
        empty = tl.Corpus.from_texts([], domain=corpus_for(algorithm).domain)
        with pytest.raises(tl.TokenloomError, match="nothing to train on"):
            tl.train(empty, vocab_size=520, algorithm=algorithm)


@pytest.mark.parametrize("algorithm", SENTENCEPIECE)
def test_sentencepiece_loses_only_its_own_space_sign(algorithm):
    texts = [*HARD_STRINGS.values(), "  if x:\n\ty  = 1 \n", "warpΩ"]
    corpus = tl.Corpus.from_texts([*texts, "\U000f0000"])
    for tokenizer in (trained(algorithm), tl.train(corpus, vocab_size=700, algorithm=algorithm)):
        for text in texts:
            assert tokenizer.decode(tokenizer.encode(text, plain=True)) == text.replace("▁", " ")


@pytest.mark.parametrize("algorithm", SENTENCEPIECE)
def test_a_sentencepiece_piece_can_be_a_whole_instruction(algorithm):
    tokenizer = tl.train(corpus_for("undertale"), vocab_size=1000, algorithm=algorithm)
    assert [piece.text for piece in tokenizer.split("ret\npop rbp\n").pieces] == [
        "ret\n",
        "pop rbp\n",
    ]


def test_a_sentencepiece_bpe_cut_short_equals_one_trained_at_that_size():
    run = train_sizes(corpus_for("bpe"), [520, 700], algorithm="sentencepiece-bpe")
    assert run.tokenizers[520].vocabulary().equals(trained("sentencepiece-bpe").vocabulary())


def test_unigram_says_when_it_saw_only_a_sample(monkeypatch):
    monkeypatch.setattr("tokenloom.training.sentencepiece.UNIGRAM_SAMPLE_BYTES", 1000)
    tokenizer = tl.train(corpus_for("bpe"), vocab_size=450, algorithm="unigram")
    assert "sample of 58." in tokenizer.facts.notes[0]


def test_wordpiece_keeps_its_own_prefix_and_long_chunks():
    texts = ["##x a ##x", "### title\n", HARD_STRINGS["very_long_word"]]
    tokenizer = tl.train(tl.Corpus.from_texts(texts), vocab_size=100, algorithm="wordpiece")
    assert [tokenizer.decode(tokenizer.encode(text)) for text in texts] == texts


@pytest.mark.parametrize("algorithm", ["wordpiece", "word", "char"])
def test_an_unseen_character_is_unknown_and_does_not_vanish(algorithm):
    tokenizer = tl.train(tl.Corpus.from_texts(["warp", "weft"]), vocab_size=99, algorithm=algorithm)
    assert tokenizer.unknown_id in tokenizer.encode("waZrp")


def test_words_are_kept_by_count_with_their_leading_space():
    tokenizer = tl.train(tl.Corpus.from_texts(["a b b c c c\n"]), vocab_size=6, algorithm="word")
    assert [token.bytes for token in tokenizer.tokens][4:] == [b" c", b" b"]


def test_triples_are_three_tokens_an_operation():
    corpus = tl.Corpus.from_texts(["#offset 1\nlpb $0\n  sub $0,1\nlpe"], domain="loda")
    tokenizer = tl.train(corpus, vocab_size=99, algorithm="triples")
    words = [tokenizer.tokens[one].stored for one in tokenizer.split(corpus.texts()[0]).ids]
    assert words == ["lpb", "$0", "1", "sub", "$0", "1", "lpe", "0", "0"]


def test_undertale_keeps_words_whole_and_spells_any_number():
    tokenizer = trained("undertale")
    split = tokenizer.split("mov rax, -9876543210\nret")
    assert tokenizer.decode(split.ids) == "mov rax -9876543210 [NEXT] ret"
    assert [tokenizer.tokens[one].stored for one in split.ids[:2]] == ["mov", "rax"]


@pytest.mark.parametrize("algorithm", ["bpe", "wordpiece", "word", *SENTENCEPIECE])
def test_group_weights_decide_whose_tokens_are_learned(algorithm):
    texts = ["warp warps warped"] * 50 + ["silk silks silky"] * 20
    corpus = tl.Corpus.from_texts(texts, groups=["common"] * 50 + ["rare"] * 20)
    size = {"bpe": 262, "wordpiece": 31, "word": 6}.get(algorithm, 275)
    even, weighted = (
        tl.train(corpus, vocab_size=size, algorithm=algorithm, group_weights=weights)
        for weights in (None, {"rare": 10})
    )
    assert even.unknown_id not in weighted.encode(" silks")
    assert even.unknown_id in even.encode(" silks") or len(weighted.encode(" silks")) < len(
        even.encode(" silks")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "BEP"}, "Choose one of: bpe"),
        ({"algorithm": "triples"}, "is for loda"),
        ({"algorithm": "char", "boundaries": "gpt2"}, "takes no boundaries"),
        ({"boundaries": "gtp2"}, "Choose one of: instruction"),
        ({"boundaries": "[a"}, "not a regular expression"),
        ({"vocab_size": 300.5}, "whole number"),
        ({"vocab_size": 10**9}, "up to 2,000,000"),
        ({"special_tokens": [" "]}, "more than whitespace"),
        ({"special_tokens": ["<|pad|>"]}, "control tokens"),
        ({"special_tokens": ["$"]}, "two or more ASCII"),
        ({"group_weights": {"nobody": 2}}, "The groups are: texts"),
        ({"group_weights": {"texts": -1}}, "from 0 to 1,000"),
        ({"group_weights": {"texts": 0}}, "nothing to train on"),
    ],
)
def test_a_bad_option_is_a_message(options, message):
    with pytest.raises(tl.TokenloomError, match=message):
        tl.train(corpus_for("bpe"), **{"vocab_size": 300} | options)


def test_a_special_token_that_reading_has_respelled_is_refused():
    with pytest.raises(tl.TokenloomError, match="special_tokens="):
        tl.train(corpus_for("undertale"), vocab_size=300, special_tokens=["MyCall"])


def test_a_script_without_a_main_guard_trains_once_and_logs_nothing(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, tokenloom as tl\n"
        "multiprocessing.set_start_method('spawn')\n"
        "corpus = tl.Corpus.from_texts(['warp and weft'])\n"
        "print(tl.train(corpus, vocab_size=300, algorithm='unigram').facts.algorithm)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("unigram\n", "")


def test_unigram_does_not_depend_on_the_name_of_the_temporary_folder(monkeypatch, tmp_path):
    (odd := tmp_path / "t\udce9").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(odd))
    again = tl.train(corpus_for("unigram"), vocab_size=520, algorithm="unigram")
    monkeypatch.undo()
    assert again.backend.sentencepiece == trained("unigram").backend.sentencepiece


@pytest.mark.parametrize("algorithm", SENTENCEPIECE)
def test_what_sentencepiece_would_fail_on_is_avoided_or_explained(algorithm):
    train = partial(tl.train, vocab_size=400, algorithm=algorithm, boundaries="word")
    corpus = tl.Corpus.from_texts(f"w{n % 7}<0x0A>{n}" for n in range(200))
    tokenizer = train(corpus)
    assert tokenizer.decode(tokenizer.encode("w1<0x0A>")) == "w1<0x0A>"
    with pytest.raises(tl.TokenloomError, match="sentencepiece cannot train"):
        train(corpus, special_tokens=["a b", "a▁b"])
    with pytest.raises(tl.TokenloomError, match="cannot learn from"):
        train(tl.Corpus.from_texts(["\0▅"]))


@pytest.mark.parametrize("text", ["a", "abc", " ", "\n\n"])
def test_unigram_trains_on_text_in_which_nothing_recurs(text):
    tokenizer = tl.train(tl.Corpus.from_texts([text]), vocab_size=300, algorithm="unigram")
    assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("option", [{"special_tokens": ["<\udce9>"]}, {"boundaries": "\udce9+"}])
def test_an_option_that_is_not_unicode_is_named(option):
    with pytest.raises(tl.TokenloomError, match=r"udce9.* is not Unicode"):
        tl.train(corpus_for("bpe"), vocab_size=300, **option)


@pytest.mark.parametrize("typed", ["16,384", "128,000", "128,256", "262,144", "512 1,000,000"])
def test_a_thousands_separator_is_never_read_as_two_sizes(typed):
    with pytest.raises(tl.TokenloomError, match="could be one size or two"):
        parse_sizes(typed)
