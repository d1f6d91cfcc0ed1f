import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import HARD_STRINGS, THIRTY_DOCUMENTS

from tokenloom import TokenloomError

TEXTS = [*HARD_STRINGS.values(), *THIRTY_DOCUMENTS]


@pytest.mark.parametrize("size", [259, 300, 500])
def test_a_resized_bpe_is_the_one_trained_at_that_size(trained, size):
    resized, direct = trained().resize(550).resize(size), trained(vocab_size=size)
    assert resized.spec == direct.spec
    assert list(resized.tokens) == list(direct.tokens)
    assert resized.merges == direct.merges
    assert resized.facts.token_counts == direct.facts.token_counts
    assert resized.name == direct.name


def test_a_resized_sentencepiece_bpe_is_the_one_trained_at_that_size(trained):
    resized = trained("sentencepiece-bpe").resize(500)
    direct = trained("sentencepiece-bpe", vocab_size=500)
    assert list(resized.tokens) == list(direct.tokens)
    assert [resized.encode(text) for text in TEXTS] == [direct.encode(text) for text in TEXTS]


@pytest.mark.parametrize("algorithm", ["bpe", "sentencepiece-bpe"])
@given(data=st.data())
def test_undoing_merges_gives_the_ids_of_the_smaller_file(trained, algorithm, data):
    whole = trained(algorithm)
    resized = whole.resize(data.draw(st.sampled_from(whole.resizable_range)))
    text = "".join(
        data.draw(st.lists(st.sampled_from([*THIRTY_DOCUMENTS, "e", " ", "<|pad|>"]), max_size=4))
    )
    ids = resized.encode(text)
    assert ids == resized.encode_batch([text])[0].tolist()
    assert resized.decode(ids) == text


def test_counts_follow_a_resize_that_moves_later_ids(trained):
    whole = trained("sentencepiece-bpe")
    counted = np.bincount(whole.encode_batch(TEXTS).ids, minlength=whole.vocab_size)
    resized = whole.with_facts(token_counts=tuple(counted)).resize(560).resize(480)
    expected = np.bincount(resized.encode_batch(TEXTS).ids, minlength=480)
    assert list(resized.facts.token_counts) == expected.tolist()


def test_qwen3_keeps_its_special_tokens_after_its_last_merge(qwen3, library_ids):
    resized, texts = qwen3.resize(5000), [*TEXTS, "<|im_start|>user\nhello<|im_end|>"]
    assert resized.vocab_size == len(list(resized.tokens)) == 5000
    assert resized.tokens[5000 - 25].text == "<|im_start|>"
    assert [resized.encode(text) for text in texts] == library_ids(resized.spec, texts)
    assert resized.decode(resized.encode(texts[-1])) == texts[-1]


def test_sizes_out_of_reach_are_refused(trained):
    assert trained().resizable_range == range(259, 601)
    for size in (258, 601):
        with pytest.raises(TokenloomError, match="between 259 and 600"):
            trained().resize(size)


@pytest.mark.parametrize("algorithm", ["unigram", "wordpiece", "word", "char", "undertale"])
def test_only_a_list_of_merges_can_be_resized(trained, algorithm):
    tokenizer = trained(algorithm)
    assert tokenizer.resizable_range is None
    with pytest.raises(TokenloomError, match="cannot be resized"):
        tokenizer.resize(tokenizer.vocab_size - 1)


def test_only_the_size_changes_in_a_name(trained):
    tokenizer = trained(vocab_size=400).with_facts(name="bpe-400 on 14000 pages")
    assert tokenizer.resize(300).name == "bpe-300 on 14000 pages"
