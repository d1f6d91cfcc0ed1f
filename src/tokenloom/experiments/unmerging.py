"""The ids that a smaller BPE gives, from those of a larger one with the same first merges.

BPE applies its merges in order, so the smaller one's result is a step on the way to the larger
one's. Undoing the later merges gets back to it, without compiling or running another engine.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
NO_MERGES = np.empty((0, 2), np.int64)


class Rows(NamedTuple):
    """Row `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[Any]
    offsets: Integers

    def spelled_with(self, spellings: Rows) -> Rows:
        """Each id replaced by the row of that number in `spellings`."""
        lengths = np.diff(spellings.offsets).take(self.ids)
        starts = np.append(0, np.cumsum(lengths))
        places = np.repeat(spellings.offsets.take(self.ids) - starts[:-1], lengths)
        places += np.arange(len(places))
        return Rows(spellings.ids.take(places), starts[self.offsets])


def spellings(size: int, merges: Integers) -> Rows:
    """Every id in ids below `size`, where `merges` make the ids from `size` up.

    >>> text = Rows(np.array([3, 1]), np.array([0, 2]))
    >>> text.spelled_with(spellings(2, np.array([[0, 1], [2, 2]])))
    Rows(ids=array([0, 1, 0, 1, 1]), offsets=array([0, 5]))
    """
    kept = np.arange(size)
    rows = Rows(np.append(kept, merges), np.append(kept, size + 2 * np.arange(len(merges) + 1)))
    # Each pass doubles the depth of merges that is undone.
    while rows.ids.max() >= size:
        rows = rows.spelled_with(rows)
    return rows
