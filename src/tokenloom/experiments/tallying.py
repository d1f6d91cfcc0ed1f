"""Adding up what was counted in each shard, for each group and for the whole text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tokenloom.experiments.measurements import Identity, Measurement, Tally
from tokenloom.experiments.metrics import RENYI_ALPHA
from tokenloom.experiments.token_table import TokenTable

_OF_DOCUMENTS = ("documents", "bytes", "characters", "units", "exact", "edges", "operand_edges")
_ROWS_WORTH_ADDING = 200_000
_WHOLE = -1


class ShardCounts(NamedTuple):
    by_length: pl.DataFrame
    """A `group`, a `length` in tokens, and the sums over documents that have them."""
    by_token: pl.DataFrame
    """A `group`, an `id` and its `count`."""
    seconds: float


def compacted(parts: list[ShardCounts]) -> list[ShardCounts]:
    """The same counts, added up once they are many, so that memory does not follow the text."""
    rows = sum(len(part.by_length) + len(part.by_token) for part in parts[1:])
    return [_added(parts)] if rows > _ROWS_WORTH_ADDING else parts


def measurement(
    identity: Identity, parts: Sequence[ShardCounts], table: TokenTable, groups: Sequence[str]
) -> Measurement:
    by_length, by_token, seconds = _added(parts)
    as_one = pl.lit(_WHOLE, pl.Int64).alias("group")
    whole = _added([ShardCounts(by_length.with_columns(as_one), by_token.with_columns(as_one), 0)])
    tallies = _tallies(by_length.vstack(whole.by_length), by_token.vstack(whole.by_token), table)
    total = tallies.pop(_WHOLE)
    by_group = {groups[number]: tally for number, tally in tallies.items()}
    return Measurement(identity, total, by_group, seconds)


def _added(parts: Sequence[ShardCounts]) -> ShardCounts:
    by_length, by_token, seconds = zip(*parts, strict=True)
    return ShardCounts(
        pl.concat(by_length, how="diagonal").group_by("group", "length").sum(),
        pl.concat(by_token).group_by("group", "id").sum(),
        sum(seconds),
    )


def _tallies(
    by_length: pl.DataFrame, by_token: pl.DataFrame, table: TokenTable
) -> dict[int, Tally]:
    count = pl.col("count")
    # Sorted, the shares add up to the same last digit however the text was sharded.
    shares = count.sort() / count.sum()
    of_tokens = (
        by_token.lazy()
        .with_columns(splits=table.splits_character[by_token["id"].to_numpy()])
        .group_by("group")
        .agg(
            tokens=count.sum(),
            unknown=count.filter(pl.col("id").eq_missing(table.unknown_id)).sum(),
            split_characters=count.filter("splits").sum(),
            distinct_tokens=pl.len(),
            renyi_entropy=shares.pow(RENYI_ALPHA).cum_sum().last().log() / (1 - RENYI_ALPHA),
        )
    )
    of_documents = (
        by_length.lazy()
        .sort("length")
        .group_by("group")
        .agg(pl.col(_OF_DOCUMENTS).sum(), lengths="length", documents_of_length="documents")
    )
    rows = of_documents.join(of_tokens, on="group", how="left").fill_null(0).sort("group").collect()
    return {row.pop("group"): Tally(**row) for row in rows.iter_rows(named=True)}
