"""What measuring needs to know of each token, as arrays that ids can index."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.experiments.operands import is_separator
from tokenloom.experiments.unmerging import NO_MERGES, Integers, Rows, spellings
from tokenloom.tokenizer import Tokenizer
from tokenloom.training.packing import pack


@dataclass(frozen=True)
class TokenTable:
    length: NDArray[np.int64]
    solid_length: NDArray[np.int32]
    """Without the separators of code. The unknown token has none."""
    splits_character: NDArray[np.bool_]
    """Whether it holds the first byte of a character and not the last."""
    is_learned: NDArray[np.bool_]
    unknown_id: int | None

    @classmethod
    def of(cls, tokenizer: Tokenizer, merges: Integers = NO_MERGES) -> TokenTable:
        """`merges` are those that make its last tokens, in order."""
        # Spelling merged tokens out of their parts is much quicker than looking each one up.
        tokens = tokenizer.tokens[: tokenizer.vocab_size - len(merges)]
        listed = Rows(*pack(pl.Series([token.bytes for token in tokens], dtype=pl.Binary)))
        data, offsets = spellings(len(tokens), merges).spelled_with(listed)

        length = np.diff(offsets)
        solid = np.diff(np.cumsum(np.append(0, ~is_separator(data)), dtype=np.int32)[offsets])
        if tokenizer.unknown_id is not None:
            solid[tokenizer.unknown_id] = 0
        # From these values up, a first byte promises more bytes than follow it in the token.
        unfinished = [
            (length >= back) & (data.take(offsets[1:] - back, mode="clip") >= lowest)
            for back, lowest in ((1, 0xC0), (2, 0xE0), (3, 0xF0))
        ]
        is_learned = np.array([token.kind == "learned" for token in tokens] + [True] * len(merges))
        return cls(length, solid, np.any(unfinished, axis=0), is_learned, tokenizer.unknown_id)
