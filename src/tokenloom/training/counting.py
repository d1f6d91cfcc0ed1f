"""Counting a corpus's chunks, shard by shard. Every algorithm learns from these counts alone."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus import Corpus
from tokenloom.tokenizer.boundaries import Boundaries
from tokenloom.training.cutting import (
    add_up,
    count_between_seams,
    cut_again,
    cut_into_chunks,
    cut_out,
)

TALLIES = ("weight", "count", "held_out")
"""Occurrences in training after `group_weights`, in training as they are, and in held-out text."""
WEIGHT, COUNT, HELD_OUT = range(len(TALLIES))

_ROWS_BEFORE_ADDING = 2_000_000


@dataclass(frozen=True)
class ChunkCounts:
    """Tables of `text` and its `TALLIES`."""

    chunks: pl.DataFrame
    special_tokens: pl.DataFrame

    @property
    def tallies(self) -> NDArray[np.int64]:
        return self.chunks.select(TALLIES).to_numpy()


@dataclass(frozen=True)
class Cutting:
    """How documents become chunks."""

    boundaries: Boundaries
    special_tokens: tuple[str, ...] = ()
    respell: Callable[[pl.Series], pl.Series] | None = None
    weights: Mapping[str, int] = field(default_factory=dict)
    """The weight of every group, unless they are all the same."""
    then: tuple[Boundaries, ...] = ()
    """Boundaries that cut each chunk again, as some models' tokenizers do."""


def count_chunks(
    corpus: Corpus,
    cutting: Cutting,
    *,
    held_out: Corpus | None = None,
    executor: Executor | None = None,
) -> ChunkCounts:
    stretches = _total(
        chain.from_iterable(
            part.map(partial(_count_shard, cutting, is_held_out), stage=stage, executor=executor)
            for part, is_held_out, stage in (
                (corpus, False, "Counting"),
                (held_out, True, "Counting held-out text"),
            )
            if part is not None
        )
    )
    chunks = cut_into_chunks(stretches.chunks, cutting.boundaries)
    for boundaries in cutting.then:
        chunks = cut_again(chunks, boundaries)
    return ChunkCounts(chunks, stretches.special_tokens)


def _count_shard(cutting: Cutting, is_held_out: bool, documents: pl.DataFrame) -> ChunkCounts:
    if is_held_out:
        return _count_texts(cutting, documents["text"], (0, 0, 1))
    if not cutting.weights:
        return _count_texts(cutting, documents["text"], (1, 1, 0))
    weight = pl.col("group").replace_strict(cutting.weights).alias("weight")
    return _total(
        _count_texts(cutting, part["text"], (part["weight"][0], 1, 0))
        for part in documents.with_columns(weight).partition_by("weight")
    )


def _count_texts(cutting: Cutting, texts: pl.Series, factors: tuple[int, int, int]) -> ChunkCounts:
    if cutting.respell:
        texts = cutting.respell(texts)
    texts, special_tokens = cut_out(texts, cutting.special_tokens)
    tallies = {name: pl.col("count") * by for name, by in zip(TALLIES, factors, strict=True)}
    stretches = count_between_seams(texts, cutting.boundaries)
    return ChunkCounts(
        stretches.select("text", **tallies), special_tokens.select("text", **tallies)
    )


def _total(parts: Iterable[ChunkCounts]) -> ChunkCounts:
    """Add up along the way, so that memory follows the distinct text and not the corpus."""
    nothing = pl.DataFrame(schema={"text": pl.String} | dict.fromkeys(TALLIES, pl.Int64))
    chunks, special_tokens = [nothing], [nothing]
    for part in parts:
        chunks.append(part.chunks)
        special_tokens.append(part.special_tokens)
        if sum(map(len, chunks[1:])) > max(_ROWS_BEFORE_ADDING, len(chunks[0])):
            chunks = [add_up(chunks)]
    return ChunkCounts(add_up(chunks), add_up(special_tokens))
