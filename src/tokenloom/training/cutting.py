"""Cutting text into counted chunks, exactly as a saved tokenizer will cut it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import polars as pl
import regex

from tokenloom.tokenizer.boundaries import Boundaries, Seams
from tokenloom.training.packing import pack, unpack

_SCHEMA = {"text": pl.String, "count": pl.Int64}


def count_between_seams(texts: pl.Series, boundaries: Boundaries) -> pl.DataFrame:
    """Distinct stretches with their counts, which `cut_into_chunks` then finishes.

    >>> from tokenloom.tokenizer.boundaries import BOUNDARIES
    >>> count_between_seams(pl.Series(["to be, to be,"]), BOUNDARIES["gpt2"]).rows()
    [('to', 1), (' be,', 2), (' to', 1)]
    """
    from tokenloom.training.count_kernel import PADDING, count_stretches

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
        return cut_further(stretches, pattern)
    # Beyond ASCII, classes of letter case overflow its automaton, and it gets ten times slower.
    is_ascii = pl.col("text").str.len_bytes() == pl.col("text").str.len_chars()
    plain, wide = stretches.filter(is_ascii), stretches.filter(~is_ascii)
    matches = list(map(regex.compile(boundaries.pattern).findall, wide["text"]))
    return add_up([cut_further(plain, pattern), _in_parts(wide, matches)])


def cut_further(counted: pl.DataFrame, pattern: str, *, in_order: bool = False) -> pl.DataFrame:
    """Put the matches of `pattern` in the place of each text, and add their counts up."""
    matches = counted.lazy().with_columns(pl.col("text").str.extract_all(pattern))
    return _by_text(matches.explode("text", empty_as_null=False), in_order)


def cut_again(chunks: pl.DataFrame, boundaries: Boundaries) -> pl.DataFrame:
    """As `cut_further`, for any expression at all."""
    return add_up([_in_parts(chunks, list(_isolate(chunks["text"], boundaries)))])


def add_up(tables: Sequence[pl.DataFrame], *, in_order: bool = False) -> pl.DataFrame:
    """One row for each text. To have them `in_order` of first appearance takes twice as long."""
    return _by_text(pl.concat(tables).lazy(), in_order)


def cut_out(texts: pl.Series, tokens: Sequence[str]) -> tuple[pl.Series, pl.DataFrame]:
    """The text around special tokens, and how often each token stood there.

    >>> around, counts = cut_out(pl.Series(["call <F>;"]), ["<F>"])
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
