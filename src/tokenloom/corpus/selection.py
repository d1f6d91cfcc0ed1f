"""Choosing documents for samples, held-out text and deduplication.

Documents are chosen by their hashes, so that neither order nor sharding affects the choice. A
stratum is a set of documents, usually a group, that gives its own share.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus.shard import (
    COLUMNS,
    SHARD_BYTES,
    Budget,
    Shard,
    cut_to_size,
    index_of,
    messages_of,
    where,
)

ENOUGH_DOCUMENTS = 10
"""A group with this many documents is large enough to be a stratum by itself."""
_LONGEST_BLOCK = 8_000
_BLOCKS_PER_DOCUMENT = 64
_GROUPS_IN_A_SAMPLE = 200

SIZE = pl.col("size").cast(pl.Int64)
"""The index's `size` column, widened so that sums do not overflow."""


def sample(
    shards: Sequence[Shard], share: float, alignment: pl.DataFrame | None
) -> tuple[Shard, ...]:
    """Choose about `share` of the bytes, from every group. `alignment` is that of parallel text."""
    index = index_of(shards)
    if alignment is not None and share * count_shared(alignment) >= 1:
        return where(shards, choose_names(index, alignment, share))
    stratum = strata(index, _GROUPS_IN_A_SAMPLE)
    wanted = SIZE.sum().over("stratum") * share
    usable = pl.max_horizontal(wanted, 2 * _LONGEST_BLOCK) >= SIZE
    too_few = (SIZE * usable).sum().over("stratum") < wanted
    long = index.with_columns(stratum).select(~usable & too_few).to_series()
    if long.any():
        shards = in_blocks(shards, long)
        index = index_of(shards)
        stratum = strata(index, _GROUPS_IN_A_SAMPLE)
    return where(shards, choose_share(index, stratum, share))


def first_copies(index: pl.DataFrame) -> pl.Series:
    """Mark one copy of each document: that of the first group by name, whatever the file order."""
    by_group = index.with_row_index().sort("group", maintain_order=True)
    marked = by_group.select("index", pl.col("hash").is_first_distinct())
    return marked.sort("index")["hash"]


def strata(index: pl.DataFrame, few_groups: int) -> pl.Series:
    """Number each document's stratum. Past `few_groups` groups, the small ones share a stratum."""
    smallest = 1 if index["group"].n_unique() <= few_groups else ENOUGH_DOCUMENTS
    own = pl.when(pl.len().over("group") >= smallest).then(pl.col("group").to_physical())
    return index.select(stratum=own.cast(pl.Int64).fill_null(-1)).to_series()


def choose_share(index: pl.DataFrame, stratum: pl.Series, share: float) -> pl.Series:
    """Mark about `share` of each stratum's bytes, and at least one of its documents.

    Rows with the same hash are marked together.
    """
    index = index.with_columns(stratum=stratum)
    wanted = SIZE.sum().over("stratum") * share
    excess = pl.when(2 * wanted < SIZE).then(SIZE).otherwise(0)
    before = SIZE.cum_sum().over("stratum") - SIZE
    chosen = (
        index.lazy()
        .group_by("stratum", "hash")
        .agg(SIZE.sum())
        .with_columns(wanted=wanted, excess=excess)
        .sort("excess", "hash")
        .select("stratum", "hash", chosen=(before == 0) | (before + SIZE / 2 < pl.col("wanted")))
    )
    marked = index.lazy().join(chosen, on=["stratum", "hash"], maintain_order="left")
    return marked.select("chosen").collect().to_series()


def scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hash numbers by SplitMix64's steps, so that their new order tells nothing of the old."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ numbers >> np.uint64(shift)) * np.uint64(factor)
    return numbers ^ numbers >> np.uint64(31)


def count_shared(alignment: pl.DataFrame) -> int:
    """Count the names that all the groups of parallel text share."""
    return alignment.filter("shared")["name"].n_unique()


def choose_names(index: pl.DataFrame, alignment: pl.DataFrame, share: float) -> pl.Series:
    """Mark the same documents in every group of parallel text.

    Documents that some group lacks give their own share, unless they are only a few.
    """
    chosen = choose_share(index.with_columns(hash=alignment["name"]), alignment["shared"], share)
    unshared = alignment.filter(~pl.col("shared"))["name"].n_unique()
    return chosen if unshared >= ENOUGH_DOCUMENTS else chosen & alignment["shared"]


def in_blocks(shards: Sequence[Shard], long: pl.Series) -> tuple[Shard, ...]:
    """Cut each document that is marked in `long` into blocks of lines, and keep the others.

    A conversation stays whole.
    """

    def blocks() -> Iterator[Shard]:
        for shard in where(shards, long):
            whole = shard.load_whole()
            is_plain = messages_of(whole).is_null()
            if not is_plain.all():
                yield Shard.of(whole.filter(~is_plain))
            rows = [
                (f"{name}, block {number}", group, block)
                for name, group, text in whole.filter(is_plain).select(*COLUMNS).iter_rows()
                for number, block in enumerate(_blocks_of(text), start=1)
            ]
            documents = pl.DataFrame(rows, COLUMNS, orient="row")
            yield from map(Shard.of, cut_to_size(documents, SHARD_BYTES))

    return (*where(shards, ~long), *map(Budget().keep_or_spill, blocks()))


def _blocks_of(text: str) -> list[str]:
    r"""Cut at line ends, and inside a very long line before a space.

    >>> _blocks_of("warp\n\nweft\nloom")
    ['warp\n\n', 'weft\n', 'loom']
    """
    least = min(len(text) // _BLOCKS_PER_DOCUMENT, _LONGEST_BLOCK)
    to_an_edge = r"(?:[^\n]{0,2000}+(?:\n+|\Z)|.[^ ]{0,2000})"
    return re.findall(rf"(?s)(?=.).{{{least}}}{to_an_edge}|.+", text)
