"""Counting a corpus's chunks, shard by shard. Every algorithm learns from these counts alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise

import numpy as np
import polars as pl
import regex
from numpy.typing import NDArray

from tokenloom.corpus import Corpus
from tokenloom.tokenizer.boundaries import Boundaries, Seams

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
    texts, special_tokens = remove_special_tokens(texts, cutting.special_tokens)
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


_SCHEMA = {"text": pl.String, "count": pl.Int64}


def count_between_seams(texts: pl.Series, boundaries: Boundaries) -> pl.DataFrame:
    """Distinct stretches with their counts, which `cut_into_chunks` then finishes.

    >>> from tokenloom.tokenizer.boundaries import BOUNDARIES
    >>> count_between_seams(pl.Series(["to be, to be,"]), BOUNDARIES["gpt2"]).rows()
    [('to', 1), (' be,', 2), (' to', 1)]
    """
    from tokenloom.training.kernels.count import PADDING, count_stretches

    if boundaries.seams is Seams.NONE:
        return _table(Counter(chain.from_iterable(_isolate(texts, boundaries))))
    data, offsets = pack(pl.concat([texts, pl.Series([" " * PADDING])]))
    data, offsets, counts = count_stretches(data, offsets[:-1], int(boundaries.seams))
    return pl.DataFrame({"text": unpack(data, offsets), "count": counts})


def cut_into_chunks(stretches: pl.DataFrame, boundaries: Boundaries) -> pl.DataFrame:
    if boundaries.seams is Seams.NONE:
        return stretches
    # Polars cannot look ahead, and need not: the seams hold every cut that looking ahead makes.
    pattern = boundaries.pattern.replace(r"(?!\S)", "")
    if r"\p{Lu}" not in pattern:
        return pre_tokenize(stretches, pattern)
    # Beyond ASCII, classes of letter case overflow its automaton, and it gets ten times slower.
    is_ascii = pl.col("text").str.len_bytes() == pl.col("text").str.len_chars()
    plain, wide = stretches.filter(is_ascii), stretches.filter(~is_ascii)
    matches = list(map(regex.compile(boundaries.pattern).findall, wide["text"]))
    return add_up([pre_tokenize(plain, pattern), _in_parts(wide, matches)])


def pre_tokenize(counted: pl.DataFrame, pattern: str, *, in_order: bool = False) -> pl.DataFrame:
    """Put the matches of `pattern` in the place of each text, and add their counts up."""
    matches = counted.lazy().with_columns(pl.col("text").str.extract_all(pattern))
    return _by_text(matches.explode("text", empty_as_null=False), in_order)


def cut_again(chunks: pl.DataFrame, boundaries: Boundaries) -> pl.DataFrame:
    """As `pre_tokenize`, for any expression at all."""
    return add_up([_in_parts(chunks, list(_isolate(chunks["text"], boundaries)))])


def add_up(tables: Sequence[pl.DataFrame], *, in_order: bool = False) -> pl.DataFrame:
    """One row for each text. To have them `in_order` of first appearance takes twice as long."""
    return _by_text(pl.concat(tables).lazy(), in_order)


def remove_special_tokens(
    texts: pl.Series, tokens: Sequence[str]
) -> tuple[pl.Series, pl.DataFrame]:
    """The text around special tokens, and how often each token stood there.

    >>> around, counts = remove_special_tokens(pl.Series(["call <F>;"]), ["<F>"])
    >>> around.to_list(), counts.rows()
    (['call ', ';'], [('<F>', 1)])
    """
    if not tokens:
        return texts, _table(Counter())
    longest_first = sorted(tokens, key=len, reverse=True)
    expression = regex.compile(f"({'|'.join(map(regex.escape, longest_first))})")
    holds_one = texts.str.contains_any(list(tokens))
    parts = [expression.split(text) for text in texts.filter(holds_one)]
    around = pl.Series([part for split in parts for part in split[::2]], dtype=pl.String)
    found = Counter(token for split in parts for token in split[1::2])
    return pl.concat([texts.filter(~holds_one), around]), _table(found)


def _in_parts(counted: pl.DataFrame, parts: list[list[str]]) -> pl.DataFrame:
    """A row for each part of each text."""
    rows = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return counted[rows].with_columns(pl.Series("text", [*chain.from_iterable(parts)], pl.String))


def _by_text(rows: pl.LazyFrame, in_order: bool) -> pl.DataFrame:
    # Only the streaming engine spreads one column over the cores.
    return rows.group_by("text", maintain_order=in_order).sum().collect(engine="streaming")


def _isolate(texts: pl.Series, boundaries: Boundaries) -> Iterator[list[str]]:
    """Each text's matches, and what lies between them: tokenizers drops neither."""
    expression = regex.compile(boundaries.pattern, regex.MULTILINE)
    for text in texts:
        edges = [
            0,
            *chain.from_iterable(map(regex.Match.span, expression.finditer(text))),
            len(text),
        ]
        yield [text[start:end] for start, end in pairwise(edges) if start < end]


def _table(counts: Counter[str]) -> pl.DataFrame:
    return pl.DataFrame([list(counts), list(counts.values())], _SCHEMA, orient="col")


def pack(strings: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of all the strings, and the offsets that bound each.

    >>> pack(pl.Series(["ab", "é"]))
    (array([ 97,  98, 195, 169], dtype=uint8), array([0, 2, 4]))
    """
    _, offsets, data = strings.cast(pl.Binary).to_arrow().buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1)
    return np.frombuffer(data, np.uint8, bounds[-1]), bounds


def unpack(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> pl.Series:
    import pyarrow as pa

    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    return pl.Series(pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers))
