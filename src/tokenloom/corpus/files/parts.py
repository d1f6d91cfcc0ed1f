"""What reading gives, a little at a time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from tokenloom.corpus.executors import stop_if_abandoned
from tokenloom.corpus.files.columns import Columns
from tokenloom.corpus.preparing import prepare
from tokenloom.corpus.shard import Budget, Loader, Shard
from tokenloom.domains.domain import Preparation, Skipped


class Seen(NamedTuple):
    """A file that gave documents."""

    name: str
    domain: str
    outright: bool
    columns: Columns | None = None
    """For a table."""


class Part(NamedTuple):
    domain: str | None = None
    shard: Shard | None = None
    seen: Sequence[Seen] = ()
    skipped: Sequence[Skipped] = ()
    notes: Sequence[str] = ()


def held(parts: Iterable[Part]) -> list[Part]:
    """All the parts, with no more of their documents in memory than the budget allows."""
    budget, kept = Budget(), []
    for part in parts:
        stop_if_abandoned()
        kept.append(part._replace(shard=part.shard and budget.hold(part.shard)))
    return kept


def part_of(
    written: pl.DataFrame, domain: str, preparation: Preparation, source: Loader | None = None
) -> Part:
    documents, skipped = prepare(written, domain, preparation)
    return Part(domain, Shard.of(documents, source) if len(documents) else None, skipped=skipped)
