"""Byte-level BPE. One run serves every size, since a smaller one is a prefix of its merges."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.errors import TokenloomError
from tokenloom.progress import stage
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.metadata import CONTROL_TOKENS
from tokenloom.tokenizer.spec import byte_level_bpe, to_stored
from tokenloom.training.counting import COUNT, HELD_OUT, pack
from tokenloom.training.trainer import TrainedModel, TrainingInput

_BYTES = [bytes([byte]) for byte in range(256)]


def learn_bpe(order: TrainingInput) -> TrainedModel:
    special = order.cutting.special_tokens
    _refuse_byte_spellings(special)
    first_byte = len(CONTROL_TOKENS) + len(special)
    smallest = first_byte + len(_BYTES)

    counts = order.count(order.held_out)
    data, offsets = pack(counts.chunks["text"])
    tallies = counts.tallies
    merges = learn_merges(
        _BYTES,
        data,
        offsets,
        tallies,
        limit=max(0, order.largest - smallest),
        reserved=[token.encode() for token in CONTROL_TOKENS],
    )

    pairs = merges.pairs + first_byte
    special_counts = dict(counts.special_tokens.select("text", "count").rows())
    made = np.concatenate(
        [
            [special_counts.get(token, 0) for token in (*CONTROL_TOKENS, *special)],
            np.bincount(data, np.repeat(tallies[:, COUNT], np.diff(offsets)), len(_BYTES)),
            merges.applied[:, COUNT],
        ]
    )
    # A list for each pair would cost a pass of the garbage collector.
    pair_by_pair = zip(*pairs.T.tolist(), strict=True)
    spec = byte_level_bpe(CONTROL_TOKENS, special, pair_by_pair, order.cutting.boundaries.pattern)
    largest = Tokenizer.from_spec(spec, order.facts)

    curve = None
    if order.held_out is not None:
        unmerged = tallies[:, HELD_OUT] @ np.diff(offsets) + sum(counts.special_tokens["held_out"])
        saved = np.cumsum([0, *merges.applied[:, HELD_OUT].tolist()])
        curve = np.column_stack([smallest + np.arange(len(saved)), unmerged - saved])

    def at_size(size: int) -> Tokenizer:
        size = min(size, len(made))
        # A token occurs as often as it was made, less the times that it became part of another.
        absorbed = np.bincount(
            pairs[: size - smallest].ravel(), made[smallest:size].repeat(2), size
        )
        token_counts = (made[:size] - absorbed).astype(np.int64)
        return largest.resize(size).with_facts(token_counts=tuple(token_counts.tolist()))

    return TrainedModel(smallest, f"256 bytes and {first_byte} special tokens", at_size, curve)


def _refuse_byte_spellings(special_tokens: tuple[str, ...]) -> None:
    """A byte-level file would take such a token for the stored form of other bytes."""
    alphabet = set(to_stored(b"".join(_BYTES)))
    for token in special_tokens:
        if token in alphabet or any(not one.isascii() for one in alphabet.intersection(token)):
            raise TokenloomError(
                f'"{token}" cannot be a special token of a byte-level vocabulary, which stores '
                "bytes with such characters. Spell it with two or more ASCII characters."
            )


MAX_SYMBOLS = 500_000_000
"""The kernel lists up to three places for each symbol, and counts them in 32 bits."""


@dataclass(frozen=True)
class LearnedMerges:
    """Merge `n` makes the symbol that is numbered `n` after the alphabet."""

    pairs: NDArray[np.int32]
    applied: NDArray[np.int64]
    """How often each merge took place, by each column of the chunks' tallies."""


def learn_merges(
    alphabet: Sequence[bytes],
    symbols: NDArray[np.integer],
    offsets: NDArray[np.int64],
    tallies: NDArray[np.int64],
    *,
    limit: int,
    reserved: Sequence[bytes] = (),
) -> LearnedMerges:
    """Up to `limit` merges for the chunks `symbols[offsets[i] : offsets[i + 1]]`.

    Each chunk has a row in `tallies`, whose first column decides the merges. No merge spells a
    string in `reserved`, since two tokens cannot share one entry of a vocabulary.

    >>> symbols, offsets = np.array([0, 1, 0, 1, 1]), np.array([0, 5])
    >>> learn_merges([b"a", b"b"], symbols, offsets, np.array([[1]]), limit=2).pairs.tolist()
    [[0, 1], [2, 1]]
    """
    from tokenloom.training.kernels.merge import (
        MERGED,
        STOP,
        merge_pairs,
        token_hashes,
        working_memory,
    )

    if len(symbols) > MAX_SYMBOLS:
        raise TokenloomError(
            f"The corpus holds more than {MAX_SYMBOLS // 10**6} MB of chunks that never repeat. "
            "Train on a part of it with --sample, or choose boundaries that cut more often."
        )
    limit = min(limit, len(symbols))
    spellings = token_hashes(*pack(pl.Series([*alphabet, *reserved], dtype=pl.Binary)))
    pairs = np.zeros((limit, 2), np.int32)
    applied = np.zeros((limit, tallies.shape[1]), np.int64)
    control = np.zeros(2, np.int64)
    # In a thread, so that this one can show progress and hear Ctrl-C.
    with stage("Merging") as advance, ThreadPoolExecutor(1) as thread:
        work = thread.submit(
            merge_pairs,
            symbols.astype(np.int32),
            offsets.astype(np.int64),
            np.array(tallies, np.int64, order="C"),
            np.concatenate([spellings[: len(alphabet)], np.zeros((limit, 2), np.uint64)]),
            np.sort(spellings[len(alphabet) :, 0]),
            pairs,
            applied,
            control,
            *working_memory(len(symbols)),
        )
        try:
            while wait([work], timeout=0.1).not_done:
                advance(control[MERGED] / max(limit, 1))
        finally:
            control[STOP] = True
        work.result()
    return LearnedMerges(pairs[: control[MERGED]], applied[: control[MERGED]])
