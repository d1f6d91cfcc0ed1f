"""The rows of a text table, gathered into frames of a size that one task should take."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import polars as pl

from tokenloom.corpus.preparing import strings
from tokenloom.corpus.shard import SHARD_BYTES
from tokenloom.domains.domain import Skipped

PLACE = "\0place"
"""The column that says where a row stands, under a name that no table of a user's has."""
NESTED = "\0nested"
"""Stands for a cell that holds a list, an object or bytes, in which the real text might be."""

_MOST_ROWS = 100_000
_MOST_KEYS = 200


class Row(NamedTuple):
    place: str
    cells: Mapping[str, str | None]


class Table(NamedTuple):
    """Some rows of a file, and those among them that could not be read."""

    rows: pl.DataFrame
    skipped: list[Skipped]


def in_frames(rows: Iterable[Row | Skipped]) -> Iterator[Table]:
    kept: list[Row] = []
    skipped: list[Skipped] = []
    size = 0
    for row in rows:
        if isinstance(row, Skipped):
            skipped.append(row)
            continue
        kept.append(row)
        size += sum(map(len, filter(None, row.cells.values())))
        if size > SHARD_BYTES or len(kept) == _MOST_ROWS:
            yield Table(_frame(kept), skipped)
            kept, skipped, size = [], [], 0
    if kept or skipped:
        yield Table(_frame(kept), skipped)


def _frame(rows: list[Row]) -> pl.DataFrame:
    places = [row.place for row in rows]
    # In JSON each row may bring keys of its own, which must not all become columns.
    keys = Counter(chain.from_iterable(row.cells for row in rows))
    common = {*rows[0].cells, *dict(keys.most_common(_MOST_KEYS))} if rows else set()
    names = filter(common.__contains__, keys)
    columns = {
        name: strings([row.cells.get(name) or None for row in rows], places) for name in names
    }
    return pl.DataFrame({PLACE: pl.Series(places, dtype=pl.String), **columns})
