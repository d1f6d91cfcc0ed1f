"""Putting documents in another order, with little of the corpus in memory at a time.

The place of every document is known from the index. So the old shards are read once, a run of them
at a time, and each run is written as one piece for each new shard. A new shard is loaded by reading
its piece of every run.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.near_copies import Rows
from tokenloom.corpus.selection import scrambled
from tokenloom.corpus.shard import (
    BYTES_FOR_LABELS,
    SHARD_BYTES,
    Shard,
    SpillFolder,
    index_of,
    where,
)
from tokenloom.progress import track

RUN_BYTES = 150_000_000
"""How much text is in memory at once."""


def shuffled_rows(index: pl.DataFrame, seed: int) -> Rows:
    """Give a random order of the rows. It follows from the texts, and not from their order."""
    # Copies of one text must not stay together.
    hashes = index["hash"].to_numpy()
    by_hash = np.argsort(hashes, kind="stable")
    in_order = hashes[by_hash]
    copy = np.empty_like(hashes)
    copy[by_hash] = np.arange(len(hashes)) - in_order.searchsorted(in_order)
    salt = scrambled(copy + scrambled(np.array([seed], np.uint64)))
    return np.argsort(scrambled(hashes ^ salt), kind="stable")


def reordered(shards: Sequence[Shard], orders: Sequence[Rows], stage: str) -> list[list[Shard]]:
    """Make new shards for each of `orders`, which list rows of the index and share none."""
    index, rows = index_of(shards), np.concatenate(orders)
    places = np.full(len(index), -1)
    places[rows] = np.arange(len(rows))
    sizes = index["size"].to_numpy().astype(np.int64) + BYTES_FOR_LABELS
    firsts = np.cumsum([0, *map(len, orders)])
    starts = [
        first + _shard_starts(sizes[order]) for first, order in zip(firsts, orders, strict=False)
    ]
    edges = np.concatenate([*starts, [len(rows)]])

    needed = where(shards, pl.Series(places >= 0))
    loaded = track(map_in_order(Shard.load_whole, needed), stage, len(needed))
    folder, offsets = SpillFolder(), []
    for number, run in enumerate(_runs(loaded, places[places >= 0])):
        bounds = pairwise(np.searchsorted(run["place"].to_numpy(), edges).tolist())
        offsets.append(folder.write_many(str(number), (run[start:end] for start, end in bounds)))
    table = np.array(offsets)

    new = (
        Shard(index[rows[start:end]], partial(_gather, folder, table[:, number : number + 2]))
        for number, (start, end) in enumerate(pairwise(edges))
    )
    return [[next(new) for _ in own] for own in starts]


def _shard_starts(sizes: Rows) -> Rows:
    return np.unique((sizes.cumsum() - sizes) // SHARD_BYTES, return_index=True)[1]


def _runs(loaded: Iterator[pl.DataFrame], places: Rows) -> Iterator[pl.DataFrame]:
    """Join the shards' documents into runs, each sorted by the documents' new `place`."""
    waiting, size, done = [], 0.0, 0
    for documents in loaded:
        waiting.append(documents.with_columns(place=places[done : done + len(documents)]))
        size, done = size + documents.estimated_size(), done + len(documents)
        if size > RUN_BYTES or done == len(places):
            yield pl.concat(waiting, how="diagonal").sort("place")
            waiting, size = [], 0


def _gather(folder: SpillFolder, offsets: Rows) -> pl.DataFrame:
    """Load a new shard, given where its piece starts and ends in the file of each run."""
    pieces = (
        folder.read(str(run), start, end - start)
        for run, (start, end) in enumerate(offsets.tolist())
    )
    return pl.concat(pieces, how="diagonal").sort("place").drop("place")
