"""A BPE's merges: finding them from token ranks, and undoing the last ones.

BPE applies its merges in order, so a smaller vocabulary's ids are a step on the way to a larger
one's. Undoing the later merges gives the smaller vocabulary's ids, without compiling or running
another encoder.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Merges = Mapping[int, tuple[int, int]]
"""The ids of the two parts of each merged token, best merge first."""
Integers = NDArray[np.int64]


class Ragged(NamedTuple):
    """Rows of ids with different lengths. Row `i` is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[Any]
    offsets: Integers

    def expand(self, table: Ragged) -> Ragged:
        """Replace each id by the row of that number in `table`."""
        lengths = np.diff(table.offsets).take(self.ids)
        starts = np.append(0, np.cumsum(lengths))
        places = np.repeat(table.offsets.take(self.ids) - starts[:-1], lengths)
        places += np.arange(len(places))
        return Ragged(table.ids.take(places), starts[self.offsets])


@dataclass(frozen=True, eq=False)
class Unmerger:
    """Undoes the merges that make a range of ids. All other tokens keep their ids.

    >>> unmerger = Unmerger(np.array([[0, 1], [2, 2]]), first=2, vocab_size=4)
    >>> unmerger.expand([3, 1]), unmerger.since(3).expand([3, 1])
    ([0, 1, 0, 1, 1], [2, 2, 1])
    >>> unmerger.token_counts([0, 1, 0, 5])
    [10, 11, 0, 0]
    """

    parts: Integers
    """Row `n` has the two parts of the token `first + n`."""
    first: int
    vocab_size: int

    @classmethod
    def of(cls, merges: Merges, made: range, vocab_size: int) -> Unmerger:
        """Make an unmerger for the last of `merges`, which make the ids in `made`."""
        return cls(parts_of(merges)[len(merges) - len(made) :], made.start, vocab_size)

    def since(self, first: int) -> Unmerger:
        """Make an unmerger for only the merges that make `first` and later ids."""
        return Unmerger(self.parts[first - self.first :], first, self.vocab_size)

    def between(self, smaller: int, larger: int) -> Unmerger:
        """Make an unmerger from one size down to another, where merged tokens have the last ids."""
        return Unmerger(self.parts[smaller - self.first : larger - self.first], smaller, larger)

    @cached_property
    def table(self) -> Ragged:
        """A row for every id of the vocabulary, with the ids that it comes apart into."""
        table = self._one_level
        # Each pass doubles the depth that is undone.
        while self._is_merged(table.ids).any():
            table = table.expand(table)
        return table

    def expand(self, ids: Sequence[int]) -> list[int]:
        """Undo the merges in the ids of one text."""
        *_, last = self._levels(ids)
        expanded: list[int] = last.tolist()
        return expanded

    def used_by(self, ids: Sequence[int]) -> list[int]:
        """List the merged tokens that were made on the way to `ids`, lowest id first."""
        met = np.concatenate([*self._levels([*set(ids)])])
        used: list[int] = np.unique(met[self._is_merged(met)]).tolist()
        return used

    def token_counts(self, counts: Sequence[int]) -> list[int]:
        """Work out each id's count without these merges, from the counts with them."""
        ids, offsets = self.table
        totals = np.bincount(ids, np.repeat(counts, np.diff(offsets)), self.vocab_size)
        undone: list[int] = totals.astype(np.int64).tolist()
        return undone

    def _levels(self, ids: Sequence[int]) -> Iterator[Integers]:
        """Undo one level of merges at a time, which for one text is cheaper than `table`."""
        row = Ragged(np.array(ids, np.int64), np.array([0, len(ids)]))
        yield row.ids
        while self._is_merged(row.ids).any():
            row = row.expand(self._one_level)
            yield row.ids

    @cached_property
    def _one_level(self) -> Ragged:
        """A row for every id: the two parts of a merged token, or else the id itself."""
        every, after = np.arange(self.vocab_size + 1), self.first + len(self.parts)
        ids = np.concatenate([every[: self.first], self.parts.ravel(), every[after:-1]])
        return Ragged(ids, every + (every - self.first).clip(0, len(self.parts)))

    def _is_merged(self, ids: Integers) -> NDArray[np.bool_]:
        return (self.first <= ids) & (ids < self.first + len(self.parts))


def last_merges(merges: Merges) -> range:
    """Find the range of consecutive ids that the last merges make.

    The range is empty if the merges are not in order of id, or if one uses a token that a later
    merge makes.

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
    """Make an array with a row for each merge, holding the ids of its two parts."""
    return np.fromiter(chain.from_iterable(merges.values()), np.int64).reshape(-1, 2)


def merges_from_ranks(ranks: Mapping[str, float]) -> list[tuple[str, ...]]:
    """Work out the pair that each token is made from, best rank first.

    Nothing outside a token affects how its inside is joined, so encoding it alone finds the
    only pair that can make it. A token that no pair can make gets no merge.

    >>> merges_from_ranks({"bc": 0, "ab": 1, "abc": 2, "xyz": 3})
    [('b', 'c'), ('a', 'b'), ('a', 'bc')]
    """
    merges = []
    for token in sorted(ranks, key=ranks.__getitem__):
        parts = list(token)
        pair_ranks = [ranks.get(left + right, inf) for left, right in pairwise(token)]
        while len(parts) > 2 and (best := min(pair_ranks)) < inf:
            at = pair_ranks.index(best)
            parts[at] += parts.pop(at + 1)
            del pair_ranks[at]
            if at:
                pair_ranks[at - 1] = ranks.get(parts[at - 1] + parts[at], inf)
            if at < len(pair_ranks):
                pair_ranks[at] = ranks.get(parts[at] + parts[at + 1], inf)
        if len(parts) == 2:
            merges.append(tuple(parts))
    return merges
