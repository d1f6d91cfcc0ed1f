from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenloom import TokenloomError
from tokenloom.training.bpe import learn_merges

ALPHABET = [b"a", b"b", b"c", b"d"]


def naive_bpe(chunks, limit, reserved=()):
    """BPE as it is usually described. Yields each merge, and the tokens it saves by each tally."""
    spellings = list(ALPHABET)
    for symbol in range(len(ALPHABET), len(ALPHABET) + limit):
        weights = Counter()
        for symbols, tally in chunks:
            for left, right in pairwise(symbols):
                if tally[0] and spellings[left] + spellings[right] not in reserved:
                    weights[left, right] += tally[0]
        if max(weights.values(), default=0) < 2:
            return
        best = min(weights, key=lambda pair: (-weights[pair], max(pair), pair))
        spellings.append(spellings[best[0]] + spellings[best[1]])
        before = tokens_in(chunks)
        chunks = [(merged(symbols, best, symbol), tally) for symbols, tally in chunks]
        yield list(best), (before - tokens_in(chunks)).tolist()


def merged(symbols, pair, symbol):
    result = []
    for one in symbols:
        result.append(one)
        if tuple(result[-2:]) == pair:
            result[-2:] = [symbol]
    return result


def tokens_in(chunks):
    return sum(len(symbols) * np.array(tally) for symbols, tally in chunks)


def learned(chunks, limit, reserved=()):
    merges = learn_merges(
        ALPHABET,
        np.array([symbol for symbols, _ in chunks for symbol in symbols], np.int32),
        np.cumsum([0, *(len(symbols) for symbols, _ in chunks)]),
        np.array([tally for _, tally in chunks], np.int64).reshape(-1, 2),
        limit=limit,
        reserved=reserved,
    )
    return list(zip(merges.pairs.tolist(), merges.applied.tolist(), strict=True))


CHUNKS = st.lists(
    st.tuples(
        st.lists(st.sampled_from([0, 0, 0, 1, 1, 2, 3]), max_size=30),
        st.tuples(st.integers(0, 40), st.integers(0, 5)),
    ),
    max_size=12,
)
RESERVED = st.lists(st.text("ab", min_size=2, max_size=4).map(str.encode), max_size=3)


@settings(max_examples=400)
@given(CHUNKS, st.integers(0, 80), RESERVED)
def test_merges_and_savings_equal_those_of_a_naive_bpe(chunks, limit, reserved):
    assert learned(chunks, limit, reserved) == list(naive_bpe(chunks, limit, reserved))


def test_a_larger_input_that_outgrows_the_first_tables_equals_the_naive_bpe():
    random = np.random.default_rng(0)
    chunks = [
        (random.integers(0, 4, 60).tolist(), (int(random.integers(1, 1000)), 1)) for _ in range(100)
    ]
    assert learned(chunks, 150) == list(naive_bpe(chunks, 150))


@given(CHUNKS, st.randoms())
def test_the_order_of_the_chunks_does_not_matter(chunks, random):
    assert learned(random.sample(chunks, len(chunks)), 50) == learned(chunks, 50)


def test_counts_beyond_32_bits_are_exact():
    chunks = [([0, 1], (2**40, 0)), ([2, 3], (2**40 + 1, 0))]
    assert learned(chunks, 2) == [([2, 3], [2**40 + 1, 0]), ([0, 1], [2**40, 0])]


def test_equally_rare_pairs_grow_short_tokens_not_one_long_chain():
    chunk = np.random.default_rng(0).integers(0, 4, 20_000).tolist()
    lengths = [1] * len(ALPHABET)
    for (left, right), _ in learned([(chunk, (2, 0))], 20_000):
        lengths.append(lengths[left] + lengths[right])
    assert lengths[-1] == len(chunk)
    assert sum(lengths) < 20 * len(chunk)


def test_too_much_distinct_text_is_refused(monkeypatch):
    monkeypatch.setattr("tokenloom.training.bpe.MAX_SYMBOLS", 2)
    with pytest.raises(TokenloomError, match=r"corpus\.sample"):
        learned([([0, 1, 2], (1, 0))], 5)
