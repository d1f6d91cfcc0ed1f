"""The ids that a smaller BPE gives, from those of a larger one with the same first merges.

BPE applies its merges in order, so the smaller one's result is a step on the way to the larger
one's. Undoing the later merges gets back to it, without compiling or running another engine.
"""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenloom.tokenizer import Tokenizer

Integers = NDArray[np.int64]


class Rows(NamedTuple):
    """Row `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Integers
    offsets: Integers

    def spelled_with(self, spellings: Rows) -> Rows:
        """Each id replaced by the row of that number in `spellings`."""
        lengths = np.diff(spellings.offsets).take(self.ids)
        starts = np.append(0, np.cumsum(lengths))
        places = np.repeat(spellings.offsets.take(self.ids) - starts[:-1], lengths)
        places += np.arange(len(places))
        return Rows(spellings.ids.take(places), starts[self.offsets])


def merge_table(tokenizer: Tokenizer) -> Integers:
    merges = np.zeros((tokenizer.vocab_size, 2), np.int64)
    parts = np.fromiter(chain.from_iterable(tokenizer.merges.values()), np.int64)
    merges[np.fromiter(tokenizer.merges, np.int64)] = parts.reshape(-1, 2)
    return merges


def spellings(merges: Integers, larger: int, smaller: int) -> Rows:
    """Each id below `larger` in ids below `smaller`. Row `i` of `merges` has the parts of id `i`.

    >>> merges = np.array([[0, 0], [0, 0], [0, 1], [2, 2]])
    >>> Rows(np.array([3, 1]), np.array([0, 2])).spelled_with(spellings(merges, 4, 2)).ids
    array([0, 1, 0, 1, 1])
    """
    kept = np.arange(smaller)
    rows = Rows(
        np.append(kept, merges[smaller:larger]),
        np.append(kept, np.arange(smaller, 2 * larger - smaller + 1, 2)),
    )
    # Each pass doubles the depth of merges that is undone.
    while rows.ids.max() >= smaller:
        rows = rows.spelled_with(rows)
    return rows
