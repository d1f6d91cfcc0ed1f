"""The ids that a smaller BPE gives, from those of a larger one with the same first merges.

BPE applies its merges in order, so the smaller one's result is a step on the way to the larger
one's. Undoing the later merges gets back to it, without compiling or running another engine.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain, pairwise
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
NO_MERGES = np.empty((0, 2), np.int64)


class Ragged(NamedTuple):
    """Row `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[Any]
    offsets: Integers

    def spelled_with(self, expansions: Ragged) -> Ragged:
        """Each id replaced by the row of that number in `expansions`."""
        lengths = np.diff(expansions.offsets).take(self.ids)
        starts = np.append(0, np.cumsum(lengths))
        places = np.repeat(expansions.offsets.take(self.ids) - starts[:-1], lengths)
        places += np.arange(len(places))
        return Ragged(expansions.ids.take(places), starts[self.offsets])


def expansions(size: int, merges: Integers) -> Ragged:
    """Every id in ids below `size`, where `merges` make the ids from `size` up.

    >>> text = Ragged(np.array([3, 1]), np.array([0, 2]))
    >>> text.spelled_with(expansions(2, np.array([[0, 1], [2, 2]])))
    Ragged(ids=array([0, 1, 0, 1, 1]), offsets=array([0, 5]))
    """
    kept = np.arange(size)
    rows = Ragged(np.append(kept, merges), np.append(kept, size + 2 * np.arange(len(merges) + 1)))
    # Each pass doubles the depth of merges that is undone.
    while rows.ids.max() >= size:
        rows = rows.spelled_with(rows)
    return rows


Merges = Mapping[int, tuple[int, int]]


def last_merges(merges: Merges) -> range:
    """The closing run of merges with consecutive ids, if none of them is used before it is made.

    >>> last_merges({3: (0, 1), 5: (3, 2), 6: (5, 5)})
    range(5, 7)
    """
    made = np.fromiter(merges, np.int64)
    if not len(made) or (np.diff(made) < 0).any():
        return range(0)
    first = made[np.flatnonzero(np.diff(made, prepend=-2) > 1)[-1]]
    parts = parts_of(merges)
    is_early = (made[:, None] <= parts) & (parts <= made[-1])
    return range(0) if is_early.any() else range(first, made[-1] + 1)


def parts_of(merges: Merges) -> NDArray[np.int64]:
    """A row with the two parts of each merge."""
    return np.fromiter(chain.from_iterable(merges.values()), np.int64).reshape(-1, 2)


def merges_from_ranks(ranks: Mapping[str, float]) -> list[tuple[str, ...]]:
    """The pair that each token is made from, best first.

    Nothing outside a token affects how its inside is joined, so encoding it alone finds the
    only pair that can make it. A token that no pair can make gets no merge.

    >>> merges_from_ranks({"bc": 0, "ab": 1, "abc": 2, "xyz": 3})
    [('b', 'c'), ('a', 'b'), ('a', 'bc')]
    """
    merges = []
    for token in sorted(ranks, key=ranks.__getitem__):
        parts = list(token)
        joined = [ranks.get(left + right, inf) for left, right in pairwise(token)]
        while len(parts) > 2 and (best := min(joined)) < inf:
            at = joined.index(best)
            parts[at] += parts.pop(at + 1)
            del joined[at]
            if at:
                joined[at - 1] = ranks.get(parts[at - 1] + parts[at], inf)
            if at < len(joined):
                joined[at] = ranks.get(parts[at] + parts[at + 1], inf)
        if len(parts) == 2:
            merges.append(tuple(parts))
    return merges
