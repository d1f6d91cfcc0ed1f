"""Encoding held-out text with many tokenizers, a shard at a time, and counting what comes out."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.experiments.measurements import Identity, Measurement
from tokenloom.experiments.operands import Words
from tokenloom.experiments.round_trips import UNPROVEN, round_trips
from tokenloom.experiments.tallying import ShardCounts, compacted, measurement
from tokenloom.experiments.token_table import TokenTable
from tokenloom.experiments.unmerging import Integers, Rows
from tokenloom.tokenizer import Tokenizer

MOST_GROUPS = 500
OTHER_GROUPS = "(all other groups)"


class Entrant(NamedTuple):
    """A tokenizer to encode with."""

    tokenizer: Tokenizer
    table: TokenTable
    identities: Sequence[Identity]
    """Its own, after those of any smaller BPEs that are its first merges."""
    steps: Sequence[Rows] = ()
    """For each smaller one, how it spells the tokens of the next larger."""


def measure(
    entrants: Sequence[Entrant], held_out: Corpus, *, every_group: bool, executor: Executor | None
) -> tuple[list[Measurement], dict[str, str]]:
    """The measurements, and the reason for each tokenizer that failed."""
    groups = sorted(held_out.groups, key=lambda group: -held_out.groups[group])
    # A folder of files has a group for each, but on parallel text any group may be worst off.
    groups = sorted(groups if every_group else groups[:MOST_GROUPS])
    count = partial(_count_shard, entrants, held_out.domain, groups)
    parts: defaultdict[str, list[ShardCounts]] = defaultdict(list)
    failures: dict[str, str] = {}
    for shard in held_out.map(count, stage="Measuring", executor=executor):
        for name, counts in shard.items():
            if isinstance(counts, str):
                failures.setdefault(name, counts)
            else:
                parts[name] = compacted([*parts[name], counts])
    measurements = [
        measurement(identity, parts[identity.name], entrant.table, [*groups, OTHER_GROUPS])
        for entrant in entrants
        for identity in entrant.identities
        if identity.name not in failures
    ]
    return measurements, failures


def reason_for(error: Exception) -> str:
    return str(error) if isinstance(error, TokenloomError) else f"{type(error).__name__}: {error}"


def _count_shard(
    entrants: Sequence[Entrant], domain_name: str, groups: Sequence[str], shard: pl.DataFrame
) -> dict[str, ShardCounts | str]:
    domain = domain_named(domain_name)
    numbered = pl.col("group").replace_strict(groups, range(len(groups)), default=len(groups))
    documents = shard.select("text", numbered).sort("group")
    texts = documents["text"]
    documents = documents.with_columns(
        documents=pl.lit(1),
        bytes=texts.str.len_bytes(),
        characters=texts.str.len_chars(),
        units=domain.count_units(texts),
    ).cast({pl.UInt32: pl.Int64, pl.Int32: pl.Int64})

    words_by_form: dict[str | None, Words] = {}
    exact_by_family: dict[str, Integers] = {}
    counted: dict[str, ShardCounts | str] = {}
    for entrant in entrants:
        try:
            form = entrant.tokenizer.facts.form
            if domain.is_code and form not in words_by_form:
                words_by_form[form] = Words.of(entrant.tokenizer.respell(texts))
            family = entrant.identities[0].family
            exact = exact_by_family.setdefault(family, np.full(len(texts), UNPROVEN))
            counted |= _count_sizes(entrant, documents, words_by_form.get(form), exact)
        except Exception as error:
            counted |= {identity.name: reason_for(error) for identity in entrant.identities}
    return counted


def _count_sizes(
    entrant: Entrant, documents: pl.DataFrame, words: Words | None, exact_lengths: Integers
) -> Iterator[tuple[str, ShardCounts]]:
    tokenizer, table, identities, steps = entrant
    texts = documents["text"]
    # The engine is compiled on first use, which is no part of its speed.
    tokenizer.encode_batch([""], plain=True)
    started = time.perf_counter()
    encoded = tokenizer.encode_documents(texts)
    seconds = time.perf_counter() - started

    # Undoing merges keeps the bytes, so the round trip is the same at every size.
    exact = round_trips(tokenizer, table, texts, encoded, exact_lengths)
    documents = documents.drop("text").hstack([pl.Series("exact", exact, pl.Int64)])

    rows = Rows(encoded.ids, encoded.offsets)
    yield identities[-1].name, _count(rows, table, documents, words, seconds)
    for smaller, step in zip(identities[-2::-1], steps[::-1], strict=True):
        rows = rows.spelled_with(step)
        yield smaller.name, _count(rows, table, documents, words, seconds)


def _count(
    rows: Rows, table: TokenTable, documents: pl.DataFrame, words: Words | None, seconds: float
) -> ShardCounts:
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
    found = {"length": np.diff(rows.offsets), "edges": edges, "operand_edges": operand_edges}
    return ShardCounts(
        documents.hstack(pl.DataFrame(found)),
        pl.DataFrame({"group": of_group, "id": ids, "count": occurrences}),
        seconds,
    )
