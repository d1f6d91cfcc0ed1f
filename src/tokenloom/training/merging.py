"""Learning merges: the Python face of the kernel that every BPE-like algorithm shares."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.errors import TokenloomError
from tokenloom.progress import stage
from tokenloom.training.packing import pack

MAX_SYMBOLS = 500_000_000
"""The kernel lists up to three places for each symbol, and counts them in 32 bits."""


@dataclass(frozen=True)
class Merges:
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
) -> Merges:
    """Up to `limit` merges for the chunks `symbols[offsets[i] : offsets[i + 1]]`.

    Each chunk has a row in `tallies`, whose first column decides the merges. No merge spells a
    string in `reserved`, since two tokens cannot share one entry of a vocabulary.

    >>> symbols, offsets = np.array([0, 1, 0, 1, 1]), np.array([0, 5])
    >>> learn_merges([b"a", b"b"], symbols, offsets, np.array([[1]]), limit=2).pairs.tolist()
    [[0, 1], [2, 1]]
    """
    from tokenloom.training.merge_kernel import (
        MERGED,
        STOP,
        hash_spellings,
        merge_pairs,
        working_memory,
    )

    if len(symbols) > MAX_SYMBOLS:
        raise TokenloomError(
            f"The corpus holds more than {MAX_SYMBOLS // 10**6} MB of chunks that never repeat. "
            "Train on a part of it with --sample, or choose boundaries that cut more often."
        )
    limit = min(limit, len(symbols))
    spellings = hash_spellings(*pack(pl.Series([*alphabet, *reserved], dtype=pl.Binary)))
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
    return Merges(pairs[: control[MERGED]], applied[: control[MERGED]])
