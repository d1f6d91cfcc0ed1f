"""From documents as they were written to shards of prepared ones."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from tokenloom.corpus import limits
from tokenloom.corpus.shard import COLUMNS
from tokenloom.domains import TEXT, domain_named
from tokenloom.domains.domain import Preparation, Skipped
from tokenloom.errors import TokenloomError, is_unicode


class Usable(NamedTuple):
    documents: pl.DataFrame
    skipped: list[Skipped]


def prepare(written: pl.DataFrame, domain: str, preparation: Preparation) -> Usable:
    """Prepare rows of `name`, `group` and `text`. A null text counts as an empty document."""
    too_long = written.filter(pl.col("text").str.len_bytes() > limits.DOCUMENT_BYTES)
    if len(too_long):
        raise limits.LimitError(
            f"{too_long['name'][0]} is over {limits.megabytes(limits.DOCUMENT_BYTES)}, the limit "
            "for one document. Divide it, or read each line as a document with --lines."
        )
    prepared = domain_named(domain).prepare_documents(written["text"].fill_null(""), preparation)
    empty = written["text"].is_null()
    if domain != TEXT.name:
        empty |= prepared["text"].fill_null("") == ""
    rows = written.with_columns(
        text=prepared["text"],
        problem=pl.coalesce(prepared["problem"], pl.when(empty).then(pl.lit("It is empty."))),
    )
    if rows["problem"].null_count() == len(rows):
        return Usable(rows.select(*COLUMNS), [])
    problems = rows.drop_nulls("problem").select("name", "problem").iter_rows()
    usable = rows.filter(pl.col("problem").is_null()).select(*COLUMNS)
    return Usable(usable, [Skipped(*problem) for problem in problems])


def strings(values: Sequence[object], names: Iterable[object]) -> pl.Series:
    """Strings as a column. `names` is used only to say which one cannot be stored."""
    try:
        return pl.Series(values=values, dtype=pl.String)
    except (TypeError, ValueError) as error:
        for name, value in zip(names, values, strict=False):
            if not isinstance(value, str | None):
                raise TokenloomError(f"{name} is {type(value).__name__}, not text.") from error
            if value and not is_unicode(value):
                raise TokenloomError(
                    f"{name} holds half of a surrogate pair, which is not a character. "
                    "Remove it, or read the text again with its real encoding."
                ) from error
        raise
