"""Encoding held-out text with many tokenizers, a shard at a time, and counting what comes out."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.experiments.measurements import Identity, Measurement, Tally
from tokenloom.experiments.metrics import RENYI_ALPHA
from tokenloom.experiments.operands import Words
from tokenloom.experiments.token_table import TokenTable, copies_bytes
from tokenloom.experiments.unmerging import Rows, merge_table, spellings
from tokenloom.tokenizer import Tokenizer

MOST_GROUPS = 500
OTHER_GROUPS = "(all other groups)"

_SUMMED = ("documents", "bytes", "characters", "units", "exact", "edges", "operand_edges")


class Entrant(NamedTuple):
    """A tokenizer to encode with."""

    tokenizer: Tokenizer
    table: TokenTable
    identities: Sequence[Identity]
    """Its own, after those of any smaller BPEs that are its first merges."""


@dataclass(frozen=True)
class _Counts:
    """What adds up over shards. Neither table grows with the number of documents."""

    by_length: pl.DataFrame
    """The `_SUMMED` columns, for each `group` and document `length`."""
    by_token: pl.DataFrame
    """The `count` for each `group` and `id`."""
    seconds: float

    def __add__(self, other: _Counts) -> _Counts:
        return _Counts(
            pl.concat([self.by_length, other.by_length]).group_by("group", "length").sum(),
            pl.concat([self.by_token, other.by_token]).group_by("group", "id").sum(),
            self.seconds + other.seconds,
        )


def measure(
    entrants: Sequence[Entrant], held_out: Corpus, *, every_group: bool, executor: Executor | None
) -> tuple[list[Measurement], dict[str, str]]:
    """The measurements, and the reason for each tokenizer that failed."""
    groups = sorted(held_out.groups, key=lambda group: -held_out.groups[group])
    # A folder of files has a group for each, but on parallel text any group may be worst off.
    groups = sorted(groups if every_group else groups[:MOST_GROUPS])
    count = partial(_count_shard, entrants, held_out.domain, groups)
    totals: dict[str, _Counts] = {}
    failures: dict[str, str] = {}
    for shard in held_out.map(count, stage="Measuring", executor=executor):
        for name, counts in shard.items():
            if isinstance(counts, str):
                failures.setdefault(name, counts)
            else:
                totals[name] = totals[name] + counts if name in totals else counts
    measurements = [
        _measurement(entrant, identity, totals[identity.name], [*groups, OTHER_GROUPS])
        for entrant in entrants
        for identity in entrant.identities
        if identity.name not in failures
    ]
    return measurements, failures


def reason_for(error: Exception) -> str:
    return str(error) if isinstance(error, TokenloomError) else f"{type(error).__name__}: {error}"


def _count_shard(
    entrants: Sequence[Entrant], domain_name: str, groups: Sequence[str], shard: pl.DataFrame
) -> dict[str, _Counts | str]:
    domain = domain_named(domain_name)
    numbered = pl.col("group").replace_strict(groups, range(len(groups)), default=len(groups))
    documents = shard.select("text", numbered.cast(pl.Int32)).sort("group")
    texts = documents["text"]
    documents = documents.with_columns(
        documents=pl.lit(1),
        bytes=texts.str.len_bytes(),
        characters=texts.str.len_chars(),
        units=domain.count_units(texts),
    )

    @cache
    def words_in(form: str | None) -> Words | None:
        if not domain.is_code:
            return None
        return Words.of(domain.forms[form].respell(texts) if form in domain.forms else texts)

    counted: dict[str, _Counts | str] = {}
    for entrant in entrants:
        try:
            counted |= _count_sizes(entrant, documents, words_in)
        except Exception as error:
            counted |= {identity.name: reason_for(error) for identity in entrant.identities}
    return counted


def _count_sizes(
    entrant: Entrant, documents: pl.DataFrame, words_in: Callable[[str | None], Words | None]
) -> Iterator[tuple[str, _Counts]]:
    tokenizer, table, identities = entrant
    texts = documents["text"]
    # The engine is compiled on first use, which is no part of its speed.
    tokenizer.encode_batch([""], plain=True)
    started = time.perf_counter()
    encoded = tokenizer.encode_documents(texts)
    seconds = time.perf_counter() - started

    # Undoing merges keeps the bytes, so the round trip is the same at every size.
    if copies_bytes(tokenizer) and table.length[encoded.ids].sum() == documents["bytes"].sum():
        documents = documents.with_columns(exact=True)
    else:
        decoded = pl.Series(map(tokenizer.restore, tokenizer.decode_batch(encoded)))
        documents = documents.with_columns(exact=decoded == texts)

    rows, words = Rows(encoded.ids, encoded.offsets), words_in(tokenizer.facts.form)
    yield identities[-1].name, _count(rows, table, documents, words, seconds)
    if len(identities) > 1:
        merges = merge_table(tokenizer)
        for larger, smaller in pairwise(reversed(identities)):
            rows = rows.spelled_with(spellings(merges, larger.vocab_size, smaller.vocab_size))
            yield smaller.name, _count(rows, table, documents, words, seconds)


def _count(
    rows: Rows, table: TokenTable, documents: pl.DataFrame, words: Words | None, seconds: float
) -> _Counts:
    """`documents` are in order of group."""
    groups, first_documents = np.unique(documents["group"].to_numpy(), return_index=True)
    cuts = [*rows.offsets[first_documents], len(rows.ids)]
    counts = (np.bincount(rows.ids[start:end]) for start, end in pairwise(cuts))
    used = [(ids := np.flatnonzero(count), count[ids]) for count in counts]
    ids, occurrences = map(np.concatenate, zip(*used, strict=True))
    of_group = np.repeat(groups, [len(group_ids) for group_ids, _ in used])

    edges = operand_edges = np.zeros(len(documents), np.int64)
    if words:
        edges, operand_edges = words.edges(table.solid_length.take(rows.ids), rows.offsets)
    by_document = documents.with_columns(
        length=np.diff(rows.offsets), edges=edges, operand_edges=operand_edges
    )
    return _Counts(
        by_document.group_by("group", "length").agg(pl.col(_SUMMED).cast(pl.Int64).sum()),
        pl.DataFrame({"group": of_group, "id": ids, "count": occurrences}),
        seconds,
    )


def _measurement(
    entrant: Entrant, identity: Identity, counts: _Counts, groups: Sequence[str]
) -> Measurement:
    as_one = pl.lit(0).alias("group")
    whole = _Counts(
        counts.by_length.with_columns(as_one).group_by("group", "length").sum(),
        counts.by_token.with_columns(as_one).group_by("group", "id").sum(),
        counts.seconds,
    )
    by_group = {groups[number]: tally for number, tally in _tallies(entrant, counts).items()}
    return Measurement(identity, _tallies(entrant, whole)[0], by_group, counts.seconds)


def _tallies(entrant: Entrant, counts: _Counts) -> Mapping[int, Tally]:
    count = pl.col("count")
    # Sorted, the shares add up to the same last digit however the text was sharded.
    shares = count.sort() / count.sum()
    splits = entrant.table.splits_character[counts.by_token["id"].to_numpy()]
    of_tokens = (
        counts.by_token.with_columns(splits=splits)
        .group_by("group")
        .agg(
            tokens=count.sum(),
            unknown=count.filter(pl.col("id").eq_missing(entrant.tokenizer.unknown_id)).sum(),
            split_characters=count.filter("splits").sum(),
            distinct_tokens=pl.len(),
            renyi_entropy=shares.pow(RENYI_ALPHA).sum().log() / (1 - RENYI_ALPHA),
        )
    )
    of_documents = (
        counts.by_length.sort("length")
        .group_by("group")
        .agg(pl.col(_SUMMED).sum(), lengths="length", documents_of_length="documents")
    )
    rows = of_documents.join(of_tokens, on="group", how="left").fill_null(0).sort("group")
    return {row.pop("group"): Tally(**row) for row in rows.iter_rows(named=True)}
