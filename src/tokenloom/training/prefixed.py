"""Merges over characters, where a prefix marks the tokens that continue a chunk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tokenloom.training.merging import learn_merges


class Merge(NamedTuple):
    left: str
    right: str
    token: str


def prefixed_alphabet(characters: Sequence[str], prefix: str) -> list[str]:
    """Every character may both start and continue a chunk, wherever it happened to be seen."""
    return [*characters, *(prefix + character for character in characters)]


def learn_prefixed_merges(
    chunks: pl.DataFrame,
    characters: Sequence[str],
    *,
    prefix: str,
    limit: int,
    reserved: Sequence[str] = (),
) -> list[Merge]:
    """`characters` are in order, and hold all that occur in the `text` of `chunks`.

    >>> chunks = pl.DataFrame({"text": ["abb"], "weight": [1]})
    >>> [merge.token for merge in learn_prefixed_merges(chunks, "ab", prefix="##", limit=2)]
    ['ab', 'abb']
    """
    code_points = np.frombuffer(chunks["text"].str.join().item().encode("utf-32-le"), np.uint32)
    symbols = np.searchsorted([ord(character) for character in characters], code_points)
    offsets = np.append(0, np.cumsum(chunks["text"].str.len_chars().to_numpy(), dtype=np.int64))
    symbols += len(characters)
    symbols[offsets[:-1]] -= len(characters)

    learned = learn_merges(
        [character.encode() for character in characters] * 2,
        symbols,
        offsets,
        chunks.select("weight").to_numpy(),
        limit=max(0, limit),
        reserved=[token.encode() for token in reserved],
    )
    tokens = prefixed_alphabet(characters, prefix)
    merges = []
    for left, right in learned.pairs.tolist():
        tokens.append(tokens[left] + tokens[right].removeprefix(prefix))
        merges.append(Merge(tokens[left], tokens[right], tokens[-1]))
    return merges
