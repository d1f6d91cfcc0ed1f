"""Byte-level BPE, and the merging that every BPE-like algorithm shares.

One run serves every size, since a smaller vocabulary is the first merges of a larger one.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.errors import Option, TokenloomError
from tokenloom.progress import stage
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.data import CONTROL_TOKENS
from tokenloom.tokenizer.edit import NewTokens, with_new_tokens
from tokenloom.tokenizer.merges import Ragged
from tokenloom.tokenizer.pipeline import BYTE_LEVEL
from tokenloom.tokenizer.spec import ALPHABET, Spec, bpe_model, to_stored
from tokenloom.training.counting import COUNT, HELD_OUT, pack
from tokenloom.training.trainer import LEAST_COUNT, TrainedModel, TrainingInput, numbered

MAX_SYMBOLS = 500_000_000
"""The limit on the kernel's input. It lists up to three places a symbol, counted in 32 bits."""


@dataclass(frozen=True)
class LearnedMerges:
    """The merges that the kernel made, in order."""

    pairs: NDArray[np.int32]
    """The two symbols of each merge. Merge `n` makes the symbol `len(alphabet) + n`."""
    applied: NDArray[np.int64]
    """How often each merge took place, by each column of the chunks' tallies."""


def learn_bpe(inputs: TrainingInput) -> TrainedModel:
    """Train a byte-level BPE. Ids go to the control and special tokens, the bytes, then merges."""
    refuse_ambiguous_special_tokens(inputs.pipeline.added_texts)
    reserved = (*CONTROL_TOKENS, *inputs.pipeline.added_texts)
    pipeline = inputs.pipeline.then(BYTE_LEVEL).with_tokens(control=CONTROL_TOKENS)
    base = pipeline.write(bpe_model(numbered([*reserved, *ALPHABET]), []), decoder=BYTE_LEVEL)
    first_byte, smallest = len(reserved), len(reserved) + len(ALPHABET)

    counts = inputs.count(with_held_out=True)
    tallies = counts.tallies
    data, offsets = pack(counts.chunks["text"])
    spec, merges = continue_bpe(
        Tokenizer.from_spec(base, inputs.facts),
        Ragged(np.add(data, first_byte, dtype=np.int32), offsets),
        tallies,
        limit=max(0, inputs.largest - smallest),
    )
    largest = Tokenizer.from_spec(spec, inputs.facts)

    special_counts = dict(counts.special_tokens.select("text", "count").rows())
    made = np.concatenate(
        [
            [special_counts.get(token, 0) for token in reserved],
            np.bincount(data, np.repeat(tallies[:, COUNT], np.diff(offsets)), len(ALPHABET)),
            merges.applied[:, COUNT],
        ]
    )
    curve = None
    if inputs.held_out is not None:
        unmerged = tallies[:, HELD_OUT] @ np.diff(offsets) + sum(counts.special_tokens["held_out"])
        saved = np.cumsum([0, *merges.applied[:, HELD_OUT].tolist()])
        curve = np.column_stack([smallest + np.arange(len(saved)), unmerged - saved])

    def at_size(size: int) -> Tokenizer:
        size = min(size, len(made))
        # A token occurs as often as it was made, less the times that it became part of another.
        absorbed = np.bincount(
            merges.pairs[: size - smallest].ravel(), made[smallest:size].repeat(2), size
        )
        token_counts = (made[:size] - absorbed).astype(np.int64)
        return largest.resize(size).with_facts(token_counts=tuple(token_counts.tolist()))

    return TrainedModel(smallest, f"256 bytes and {first_byte} special tokens", at_size, curve)


def continue_bpe(
    base: Tokenizer, chunks: Ragged, tallies: NDArray[np.int64], *, limit: int
) -> tuple[Spec, LearnedMerges]:
    """Add up to `limit` merges to a byte-level BPE, with every old id in place.

    Args:
        base: The BPE to continue.
        chunks: The distinct chunks of the corpus, as `base` encodes them.
        tallies: A row for each chunk, with a column for each of the `TALLIES`.
        limit: The most merges to add.

    Returns:
        The larger tokenizer's spec, and the new merges.
    """
    token_bytes = base.tokens.bytes
    merges = learn_merges(
        token_bytes, *chunks, tallies, counts=tallies[:, COUNT], limit=limit, reserved=token_bytes
    )
    stored = list(map(to_stored, token_bytes))
    pairs = []
    # As lists, the pairs would keep the garbage collector busy.
    for left, right in zip(*merges.pairs.T.tolist(), strict=True):
        pairs.append(pair := (stored[left], stored[right]))
        stored.append("".join(pair))
    new = NewTokens(stored=stored[base.vocab_size :], merges=pairs)
    return with_new_tokens(base.spec, base.vocab_size, new), merges


def learn_merges(
    alphabet: Sequence[bytes],
    symbols: NDArray[np.integer],
    offsets: NDArray[np.int64],
    tallies: NDArray[np.int64],
    *,
    limit: int,
    counts: NDArray[np.int64] | None = None,
    least: int = LEAST_COUNT,
    reserved: Sequence[bytes] = (),
) -> LearnedMerges:
    """Learn up to `limit` merges, by running the merge kernel.

    Args:
        alphabet: The bytes that each starting symbol stands for.
        symbols: The symbols of all the distinct chunks, end to end.
        offsets: Where the chunks start: chunk `i` is `symbols[offsets[i] : offsets[i + 1]]`.
        tallies: A row of counts for each chunk. The first column decides the merges.
        limit: The most merges to learn.
        counts: How often each chunk occurs, if the first column of `tallies` is weighted.
        least: How often a pair must occur to be merged.
        reserved: Strings that no merge may make, since two tokens cannot share one entry of a
            vocabulary.

    >>> symbols, offsets = np.array([0, 1, 0, 1, 1]), np.array([0, 5])
    >>> learn_merges([b"a", b"b"], symbols, offsets, np.array([[2]]), limit=2).pairs.tolist()
    [[0, 1], [2, 1]]
    """
    # Imported here, since numba is slow to import.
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
            "Train on a part of it with ",
            Option("sample"),
            ", or choose boundaries that cut more often.",
        )
    limit = min(limit, len(symbols))
    hashes = token_hashes(*pack(pl.Series([*alphabet, *reserved], dtype=pl.Binary)))
    pairs = np.zeros((limit, 2), np.int32)
    applied = np.zeros((limit, tallies.shape[1]), np.int64)
    control = np.zeros(2, np.int64)
    # In a thread, so that this one can show progress and hear Ctrl-C.
    with stage("Merging") as advance, ThreadPoolExecutor(1) as thread:
        work = thread.submit(
            merge_pairs,
            symbols.astype(np.int32, copy=False),
            offsets.astype(np.int64),
            np.array(tallies, np.int64, order="C"),
            np.array(tallies[:, 0] if counts is None else counts, np.int64),
            least,
            np.concatenate([hashes[: len(alphabet)], np.zeros((limit, 2), np.uint64)]),
            np.sort(hashes[len(alphabet) :, 0]),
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


def refuse_ambiguous_special_tokens(special_tokens: tuple[str, ...]) -> None:
    """Refuse special tokens that a byte-level file would take for the stored form of bytes."""
    alphabet = set(ALPHABET)
    for token in special_tokens:
        if token in alphabet or any(not one.isascii() for one in alphabet.intersection(token)):
            raise TokenloomError(
                f'"{token}" cannot be a special token of a byte-level vocabulary, which stores '
                "bytes with such characters. Spell it with two or more ASCII characters."
            )
