"""Encoding held-out text with many tokenizers, a shard at a time, and counting what comes out."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.experiments.metrics import RENYI_ALPHA, Counts, Measurement, TokenizerInfo
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.ids import Encoded
from tokenloom.tokenizer.merges import NO_MERGES, Integers, Ragged, expansions
from tokenloom.tokenizer.spec import steps_of
from tokenloom.training.counting import pack

MOST_GROUPS = 500
OTHER_GROUPS = "(all other groups)"


class Candidate(NamedTuple):
    """A tokenizer to encode with."""

    tokenizer: Tokenizer
    table: TokenTable
    identities: Sequence[TokenizerInfo]
    """Its own, after those of any smaller BPEs that are its first merges."""
    steps: Sequence[Ragged] = ()
    """For each smaller one, how it spells the tokens of the next larger."""


def measure(
    entrants: Sequence[Candidate], held_out: Corpus, *, every_group: bool, executor: Executor | None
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
        _measurement(identity, parts[identity.name], entrant.table, [*groups, OTHER_GROUPS])
        for entrant in entrants
        for identity in entrant.identities
        if identity.name not in failures
    ]
    return measurements, failures


def reason_for(error: Exception) -> str:
    return str(error) if isinstance(error, TokenloomError) else f"{type(error).__name__}: {error}"


def _count_shard(
    entrants: Sequence[Candidate], domain_name: str, groups: Sequence[str], shard: pl.DataFrame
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
    entrant: Candidate, documents: pl.DataFrame, words: Words | None, exact_lengths: Integers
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

    rows = Ragged(encoded.ids, encoded.offsets)
    yield identities[-1].name, _count(rows, table, documents, words, seconds)
    for smaller, step in zip(identities[-2::-1], steps[::-1], strict=True):
        rows = rows.spelled_with(step)
        yield smaller.name, _count(rows, table, documents, words, seconds)


def _count(
    rows: Ragged, table: TokenTable, documents: pl.DataFrame, words: Words | None, seconds: float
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


def _measurement(
    identity: TokenizerInfo, parts: Sequence[ShardCounts], table: TokenTable, groups: Sequence[str]
) -> Measurement:
    by_length, by_token, seconds = _added(parts)
    as_one = pl.lit(_WHOLE, pl.Int64).alias("group")
    whole = _added([ShardCounts(by_length.with_columns(as_one), by_token.with_columns(as_one), 0)])
    tallies = _counts_by_group(
        by_length.vstack(whole.by_length), by_token.vstack(whole.by_token), table
    )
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


def _counts_by_group(
    by_length: pl.DataFrame, by_token: pl.DataFrame, table: TokenTable
) -> dict[int, Counts]:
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
    return {row.pop("group"): Counts(**row) for row in rows.iter_rows(named=True)}


@dataclass(frozen=True)
class TokenTable:
    length: NDArray[np.int64]
    solid_length: NDArray[np.int32]
    """Without the separators of code. The unknown token has none."""
    splits_character: NDArray[np.bool_]
    """Whether it holds the first byte of a character and not the last."""
    is_learned: NDArray[np.bool_]
    unknown_id: int | None

    @classmethod
    def of(cls, tokenizer: Tokenizer, merges: Integers = NO_MERGES) -> TokenTable:
        """`merges` are those that make its last tokens, in order."""
        # Spelling merged tokens out of their parts is much quicker than looking each one up.
        tokens = tokenizer.tokens[: tokenizer.vocab_size - len(merges)]
        listed = Ragged(*pack(pl.Series([token.bytes for token in tokens], dtype=pl.Binary)))
        data, offsets = expansions(len(tokens), merges).spelled_with(listed)

        length = np.diff(offsets)
        solid = np.diff(np.cumsum(np.append(0, ~is_separator(data)), dtype=np.int32)[offsets])
        if tokenizer.unknown_id is not None:
            solid[tokenizer.unknown_id] = 0
        # From these values up, a first byte promises more bytes than follow it in the token.
        unfinished = [
            (length >= back) & (data.take(offsets[1:] - back, mode="clip") >= lowest)
            for back, lowest in ((1, 0xC0), (2, 0xE0), (3, 0xF0))
        ]
        is_learned = np.array([token.kind == "learned" for token in tokens] + [True] * len(merges))
        return cls(length, solid, np.any(unfinished, axis=0), is_learned, tokenizer.unknown_id)


def is_separator(data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """White space, and the comma between LODA's operands."""
    separates: NDArray[np.bool_] = (data <= ord(" ")) | (data == ord(","))
    return separates


@dataclass(frozen=True)
class Words:
    """Where the words of some documents start. It serves every tokenizer that reads them."""

    starts_word: NDArray[np.bool_]
    document_starts: Integers
    """Followed by the end of the last."""

    @classmethod
    def of(cls, texts: pl.Series) -> Words:
        data, offsets = pack(texts)
        separates = is_separator(data)
        document_starts = offsets - np.searchsorted(np.flatnonzero(separates), offsets)
        starts_word = np.append(True, separates)[np.append(~separates, True)]
        starts_word[document_starts] = True
        return cls(starts_word, document_starts)

    def edges(
        self, solid_lengths: NDArray[np.int32], offsets: Integers
    ) -> tuple[Integers, Integers]:
        """For each document, the places where two tokens meet and those of them between words.

        A document whose tokens do not add up to it, as with an unknown token, has none.

        >>> words = Words.of(pl.Series(["mov $1,$20", "lpe"]))
        >>> words.edges(np.array([3, 2, 2, 1, 2]), np.array([0, 4, 5]))  # mov| $1,|$2|0 and pe
        (array([3, 0]), array([2, 0]))
        """
        tokens = np.diff(offsets)
        edges, between_words = np.zeros((2, len(tokens)), np.int64)
        encoded = np.flatnonzero(tokens)
        first_tokens, starts = offsets[encoded], self.document_starts[encoded]
        steps = solid_lengths.astype(np.int64)
        ends = starts + np.add.reduceat(steps, first_tokens)
        # Each document starts at its own place, wherever the tokens of the one before ended.
        steps[first_tokens] += starts - np.append(0, ends[:-1])
        ends_word = self.starts_word.take(np.cumsum(steps, out=steps), mode="clip")
        adds_up = ends == self.document_starts[encoded + 1]
        edges[encoded] = adds_up * (tokens[encoded] - 1)
        between_words[encoded] = adds_up * (np.add.reduceat(ends_word, first_tokens, dtype=int) - 1)
        return edges, between_words


UNPROVEN = -1


def round_trips(
    tokenizer: Tokenizer,
    table: TokenTable,
    texts: pl.Series,
    encoded: Encoded,
    exact_lengths: Integers,
) -> NDArray[np.bool_]:
    """Whether each text decodes to itself. Give the sizes of one training from the smallest up.

    They share their alphabet and decoder, and a larger one loses nothing that a smaller one keeps.
    So `exact_lengths` keeps how many bytes a text's tokens spelled when it came back, and the text
    is decoded again only if that changes.
    """
    spelled = np.diff(np.append(0, table.length.take(encoded.ids).cumsum())[encoded.offsets])
    if _copies_bytes(tokenizer):
        exact_lengths[:] = texts.str.len_bytes()
    if (doubtful := np.flatnonzero(spelled != exact_lengths)).size:
        decoded = tokenizer.decode_batch(Encoded([encoded[row] for row in doubtful.tolist()]))
        came_back = pl.Series(map(tokenizer.restore, decoded)) == texts[doubtful]
        exact_lengths[doubtful] = np.where(came_back, spelled[doubtful], UNPROVEN)
    exact: NDArray[np.bool_] = exact_lengths != UNPROVEN
    return exact


def _copies_bytes(tokenizer: Tokenizer) -> bool:
    """Whether its tokens are stretches of the input that decoding just joins.

    Such a tokenizer can drop bytes, but never adds or changes any. So where the lengths of its
    tokens add up to that of the text, the text comes back exactly.
    """
    if not tokenizer.is_byte_level_bpe or tokenizer.facts.form:
        return False
    spec = tokenizer.spec
    cutting = list(steps_of(spec.get("pre_tokenizer")))
    return (
        not any(steps_of(spec.get("normalizer")))
        and {step["type"] for step in cutting} - {"Split"} == {"ByteLevel"}
        and not any(step.get("add_prefix_space") for step in cutting)
        and [step["type"] for step in steps_of(spec.get("decoder"))] == ["ByteLevel"]
        and tokenizer.unknown_id is None
        and all(token["content"].isascii() for token in spec["added_tokens"])
    )
