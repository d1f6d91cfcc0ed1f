import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tokenloom as tl
from tokenloom import TokenloomError, decode_programs
from tokenloom.domains.loda import LODA
from tokenloom.domains.loda.syntax import why_invalid

PAD, END, MASK = 0, 1, 2


@pytest.mark.parametrize("algorithm", ["bpe", "triples", "wordpiece", "char"])
def test_a_flat_dataset_gives_back_its_programs(sample, tmp_path, algorithm):
    corpus = sample("loda")
    twice = tl.Corpus.from_texts(corpus.texts() * 2, domain="loda")
    tokenizer = tl.train(twice, vocab_size=700, algorithm=algorithm)
    tl.encode_corpus(tokenizer, corpus, tmp_path, format="flat")
    valid, rejected = decode_programs(tokenizer, np.load(tmp_path / "tokens.npy"))
    programs = corpus.texts()
    if algorithm == "triples":
        programs = [
            "".join(line for line in text.splitlines(True) if line[0] != "#") for text in programs
        ]
    assert (valid, rejected) == (list(map(LODA.format_program, programs)), [])


def test_a_padded_batch_says_which_sample_was_rejected(trained):
    tokenizer = trained("loda")
    batch = np.full((2, 20), PAD)
    for row, text in enumerate(["mov $1,$0\n<|endoftext|>", "lpb $0\nsub $0,1\n<|endoftext|>"]):
        ids = tokenizer.encode(text)
        batch[row, -len(ids) :] = ids
    for form in batch, batch.tolist(), list(batch):
        valid, (reject,) = decode_programs(tokenizer, form)
        assert valid == ["mov $1,$0\n"]
        assert reject[:2] == (1, "lpb $0\nsub $0,1\n")
        assert "no lpe ends" in reject.reason


@pytest.mark.parametrize(
    ("text", "after", "reason"),
    [
        ("mov $1\n", [END], 'line 1: "mov $1" needs a source operand.'),
        ("mov 3,$1\n", [END], "constant as its target"),
        ("mov $1,1", [], "middle of a line"),
        ("mov $1,1\n", [MASK, END], "<|mask|>"),
        ("mov $1,1\n", [10**30, END], "does not have"),
        ("mov $1,1\n", [-100], "the id -100"),
        ("\n; nothing\n", [END], "no operation"),
    ],
)
def test_each_reject_has_its_reason(trained, text, after, reason):
    tokenizer = trained("loda")
    valid, (reject,) = decode_programs(tokenizer, tokenizer.encode(text) + after)
    assert valid == []
    assert reason in reject.reason


def test_half_a_triple_is_explained(trained):
    tokenizer = trained("loda", "triples")
    _, (reject,) = decode_programs(tokenizer, tokenizer.encode("mov $1 $0 add $1"))
    assert reject.reason == 'line 2: "add $1" needs a source operand.'


@pytest.mark.parametrize("special_tokens", [(), ("nop",)])
def test_nops_separate_programs_as_in_lodas_own_generators(special_tokens):
    corpus = tl.read_corpus("sample/loda", special_tokens=special_tokens)
    tokenizer = tl.train(corpus, vocab_size=700, algorithm="triples")
    nops = " nop 0 0 nop 0 0 "
    text = f"{nops} mov $1 $0 {nops} lpb $0 1 sub $0 1 lpe 0 0 {nops} mov $0 123456789 {nops}"
    valid, rejected = decode_programs(tokenizer, [tokenizer.encode(text), tokenizer.encode(nops)])
    assert valid == ["mov $1,$0\n", "lpb $0\n  sub $0,1\nlpe\n"]
    assert [(reject.sample, reject.reason) for reject in rejected] == [
        (0, "It holds <|unk|>, which is not LODA."),
        (1, "It holds no operation."),
    ]


def test_an_unknown_operation_that_may_be_lpe_is_no_separator():
    corpus = tl.Corpus.from_texts(["mov $1,0"], domain="loda")
    tokenizer = tl.train(corpus, vocab_size=20, algorithm="triples")
    valid, (reject,) = decode_programs(tokenizer, tokenizer.encode("mov $1 0 lpe 0 0 mov $1 0"))
    assert valid == []
    assert "<|unk|>" in reject.reason


def test_no_ids_give_no_programs(trained):
    assert decode_programs(trained("loda"), []) == ([], [])


@pytest.mark.parametrize("ids", ["mov $0,1", [1.5], 7, [[[1]]]])
def test_what_is_not_ids_is_refused(trained, ids):
    with pytest.raises(TokenloomError, match="list of ids"):
        decode_programs(trained("loda"), ids)


def test_a_name_in_place_of_a_tokenizer_is_refused():
    with pytest.raises(TokenloomError, match="from load_tokenizer"):
        decode_programs("starter/loda", [5])


def test_an_assembly_tokenizer_is_refused(trained):
    with pytest.raises(TokenloomError, match="not LODA"):
        decode_programs(trained("assembly"), [5])


@given(st.sampled_from(["bpe", "triples"]), st.lists(st.integers(-1, 700), max_size=6))
def test_any_ids_give_a_valid_program_or_a_reason(trained, algorithm, ids):
    valid, rejected = decode_programs(trained("loda", algorithm), ids)
    assert all(why_invalid(program) is None for program in valid)
    assert all(reject.reason for reject in rejected)
    assert bool(valid or rejected) == bool(set(ids) - {PAD, END})
