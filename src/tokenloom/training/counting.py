"""Counting a corpus's chunks, exactly as a saved tokenizer will cut them.

Every algorithm learns from these counts alone. They are made shard by shard and added up, in two
steps: a kernel counts the distinct stretches of text between seams (see `Seams`), and the
pre-tokenizer's expression then cuts each distinct stretch once.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import polars as pl
import regex
from numpy.typing import NDArray

from tokenloom.corpus import Corpus
from tokenloom.domains.domain import PREPARED_FORM, Form
from tokenloom.tokenizer.boundaries import Boundaries, Seams
from tokenloom.tokenizer.pipeline import Pipeline

TALLIES = ("weight", "count", "held_out")
"""The columns of counts: in the training text with `group_weights` applied, in the training text
as it is, and in the held-out text.
"""
WEIGHT, COUNT, HELD_OUT = range(len(TALLIES))

_ROWS_BEFORE_ADDING = 2_000_000
_SCHEMA = {"text": pl.String, "count": pl.Int64}


@dataclass(frozen=True)
class ChunkCounts:
    """A corpus's distinct chunks and special tokens, as tables of `text` and the `TALLIES`."""

    chunks: pl.DataFrame
    special_tokens: pl.DataFrame

    @property
    def tallies(self) -> NDArray[np.int64]:
        """The chunks' counts as an array, with a column for each of the `TALLIES`."""
        return self.chunks.select(TALLIES).to_numpy()


def count_chunks(
    corpus: Corpus,
    pipeline: Pipeline,
    *,
    form: Form = PREPARED_FORM,
    weights: Mapping[str, int] | None = None,
    held_out: Corpus | None = None,
    executor: Executor | None = None,
) -> ChunkCounts:
    """Count the chunks and special tokens that a pipeline cuts a corpus into.

    Args:
        corpus: The training text.
        pipeline: How to normalize and cut it.
        form: The notation to put the documents in first.
        weights: The weight of every group, unless they are all the same.
        held_out: More text, which is counted in a column of its own.
        executor: Where the shards are counted.
    """
    first, *later = pipeline.boundaries()
    counter = _ShardCounter(pipeline, first, form.to_form, weights)
    shards = corpus.map(counter.training, stage="Counting", executor=executor)
    if held_out is not None:
        stage = "Counting held-out text"
        shards = chain(shards, held_out.map(counter.held_out, stage=stage, executor=executor))
    stretches = _total(shards)
    chunks = cut_into_chunks(stretches.chunks, first)
    for boundaries in later:
        chunks = cut_again(chunks, boundaries)
    return ChunkCounts(chunks, stretches.special_tokens)


@dataclass(frozen=True)
class _ShardCounter:
    """Counts the stretches of one shard. It is sent to the workers."""

    pipeline: Pipeline
    boundaries: Boundaries
    to_form: Callable[[pl.Series], pl.Series]
    weights: Mapping[str, int] | None

    def training(self, documents: pl.DataFrame) -> ChunkCounts:
        if not self.weights:
            return self._count(documents["text"], weight=1, count=1, held_out=0)
        weight = pl.col("group").replace_strict(self.weights).alias("weight")
        return _total(
            self._count(part["text"], weight=part["weight"][0], count=1, held_out=0)
            for part in documents.with_columns(weight).partition_by("weight")
        )

    def held_out(self, documents: pl.DataFrame) -> ChunkCounts:
        return self._count(documents["text"], weight=0, count=0, held_out=1)

    def _count(self, texts: pl.Series, **factors: int) -> ChunkCounts:
        """Count texts. `factors` says how much one occurrence adds to each of the `TALLIES`."""
        special = [token for token in self.pipeline.added_tokens if not token.special]
        # As in tokenizers, a special token is found before normalizing unless it says otherwise.
        early, late = ([t.content for t in special if t.normalized == flag] for flag in (0, 1))
        texts, found_early = remove_special_tokens(self.to_form(texts), early)
        texts, found_late = remove_special_tokens(self.pipeline.normalize(texts), late)
        special_tokens = pl.concat([found_early, found_late])
        stretches = count_between_seams(texts, self.boundaries)
        tallies = {name: pl.col("count") * factors[name] for name in TALLIES}
        return ChunkCounts(
            stretches.select("text", **tallies), special_tokens.select("text", **tallies)
        )


# Cutting text into stretches and chunks


def remove_special_tokens(
    texts: pl.Series, tokens: Sequence[str]
) -> tuple[pl.Series, pl.DataFrame]:
    """Take special tokens out of texts. Give the text around them, and each token's count.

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


def count_between_seams(texts: pl.Series, boundaries: Boundaries) -> pl.DataFrame:
    """Count the distinct stretches between seams, which `cut_into_chunks` then cuts further.

    Boundaries that have no seams are applied at once, so their stretches are chunks already.

    >>> from tokenloom.tokenizer.boundaries import BOUNDARIES
    >>> count_between_seams(pl.Series(["to be, to be,"]), BOUNDARIES["gpt2"]).rows()
    [('to', 1), (' be,', 2), (' to', 1)]
    """
    # Imported here, since numba is slow to import.
    from tokenloom.training.kernels.count import PADDING, count_stretches

    if boundaries.seams is Seams.NONE:
        return _table(Counter(chain.from_iterable(_split_texts(texts, boundaries))))
    data, offsets = pack(pl.concat([texts, pl.Series([" " * PADDING])]))
    data, offsets, counts = count_stretches(data, offsets[:-1], int(boundaries.seams))
    return pl.DataFrame({"text": unpack(data, offsets), "count": counts})


def cut_into_chunks(stretches: pl.DataFrame, boundaries: Boundaries) -> pl.DataFrame:
    """Cut the stretches from `count_between_seams` into chunks, and add up their counts."""
    if boundaries.seams is Seams.NONE:
        return stretches
    # Polars cannot look ahead, and need not: the seams hold every cut that looking ahead makes.
    pattern = boundaries.pattern.replace(r"(?!\S)", "")
    if r"\p{Lu}" not in pattern:
        return pre_tokenize(stretches, pattern)
    # Beyond ASCII, classes of letter case overflow Polars' automaton, making it ten times slower.
    is_ascii = pl.col("text").str.len_bytes() == pl.col("text").str.len_chars()
    in_ascii, beyond_ascii = stretches.filter(is_ascii), stretches.filter(~is_ascii)
    matches = list(map(regex.compile(boundaries.pattern).findall, beyond_ascii["text"]))
    return add_up(
        pl.concat([pre_tokenize(in_ascii, pattern), _explode(beyond_ascii, matches)]).lazy(), "text"
    )


def pre_tokenize(counted: pl.DataFrame, pattern: str, *, in_order: bool = False) -> pl.DataFrame:
    """Replace each text by the matches of `pattern` in it, and add up their counts."""
    matches = counted.lazy().with_columns(pl.col("text").str.extract_all(pattern))
    return add_up(matches.explode("text", empty_as_null=False), "text", in_order=in_order)


def cut_again(chunks: pl.DataFrame, boundaries: Boundaries) -> pl.DataFrame:
    """Cut chunks at further boundaries. Unlike `pre_tokenize`, this takes any expression."""
    return add_up(_explode(chunks, list(_split_texts(chunks["text"], boundaries))).lazy(), "text")


def _split_texts(texts: pl.Series, boundaries: Boundaries) -> Iterator[list[str]]:
    """Yield each text's matches and what lies between them, since tokenizers drops neither."""
    expression = regex.compile(boundaries.pattern, regex.MULTILINE)
    for text in texts:
        edges = [
            0,
            *chain.from_iterable(map(regex.Match.span, expression.finditer(text))),
            len(text),
        ]
        yield [text[start:end] for start, end in pairwise(edges) if start < end]


def _explode(counted: pl.DataFrame, parts: list[list[str]]) -> pl.DataFrame:
    """Replace each text's row by a row for each of its parts, with the same counts."""
    rows = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return counted[rows].with_columns(pl.Series("text", [*chain.from_iterable(parts)], pl.String))


def _table(counts: Counter[str]) -> pl.DataFrame:
    return pl.DataFrame([list(counts), list(counts.values())], _SCHEMA, orient="col")


# Adding up counts


class RunningTotal:
    """Adds up tables of counts as they come, so that memory follows the distinct rows.

    Args:
        keys: The columns that identify a row. All others are summed.
        in_order: Keep rows in order of first appearance, which takes twice as long.
        most_waiting: How many rows may pile up before they are added.

    >>> total = RunningTotal("text", in_order=True)
    >>> total.add(pl.DataFrame({"text": ["b", "a", "b"], "count": [1, 2, 3]}))
    >>> total.result().rows()
    [('b', 4), ('a', 2)]
    """

    def __init__(self, *keys: str, in_order: bool = False, most_waiting: int | None = None) -> None:
        self._keys, self._in_order = keys, in_order
        self._most_waiting = _ROWS_BEFORE_ADDING if most_waiting is None else most_waiting
        self._tables: list[pl.DataFrame] = []

    def add(self, table: pl.DataFrame) -> None:
        self._tables.append(table)
        added, *waiting = map(len, self._tables)
        # Waiting for as many rows as there are already keeps the whole work linear.
        if sum(waiting) > max(self._most_waiting, added):
            self._tables = [self.result()]

    def result(self) -> pl.DataFrame:
        """Give the total so far. At least one table must have been added."""
        rows = pl.concat(self._tables, how="diagonal")
        return add_up(rows.lazy(), *self._keys, in_order=self._in_order)


def add_up(rows: pl.LazyFrame, *keys: str, in_order: bool = False) -> pl.DataFrame:
    """Sum the rows that have the same `keys`."""
    # Only the streaming engine spreads one column over the cores.
    return rows.group_by(keys, maintain_order=in_order).sum().collect(engine="streaming")


def _total(parts: Iterable[ChunkCounts]) -> ChunkCounts:
    nothing = pl.DataFrame(schema={"text": pl.String} | dict.fromkeys(TALLIES, pl.Int64))
    chunks, special_tokens = RunningTotal("text"), RunningTotal("text")
    for part in chain([ChunkCounts(nothing, nothing)], parts):
        chunks.add(part.chunks)
        special_tokens.add(part.special_tokens)
    return ChunkCounts(chunks.result(), special_tokens.result())


# Strings as arrays, for the kernels


def pack(strings: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Lay strings end to end for a kernel, as their bytes and the offsets that bound each.

    >>> pack(pl.Series(["ab", "é"]))
    (array([ 97,  98, 195, 169], dtype=uint8), array([0, 2, 4]))
    """
    _, offsets, data = strings.cast(pl.Binary).to_arrow().buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1)
    return np.frombuffer(data, np.uint8, bounds[-1]), bounds


def unpack(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> pl.Series:
    """Undo `pack`."""
    import pyarrow as pa  # Slow to import, and not needed until a corpus is counted.

    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    return pl.Series(pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers))
