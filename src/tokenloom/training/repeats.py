"""The stretches that recur in counted text, which Unigram starts from and then thins out.

sentencepiece finds them itself, but only in text that is written out in full. Given them, it can
work from counts, which is several times quicker.
"""

import polars as pl

_TEXT, _COUNT = pl.col("text"), pl.col("count")
_LENGTH = _TEXT.str.len_chars()


def repeats(counted: pl.DataFrame, longest: int) -> pl.DataFrame:
    """Each `text` with the characters that it `covers` in all, the most first.

    One that only ever occurs inside the same longer one is left out.

    >>> repeats(pl.DataFrame({"text": ["weaving", "dyeing"], "count": [2, 1]}), 64).rows()
    [('weaving', 14), ('ing', 9)]
    """
    tails = (
        counted.with_columns(start=pl.int_ranges(_LENGTH.cast(pl.Int64) - 1))
        .explode("start", empty_as_null=False)
        .group_by(_TEXT.str.slice("start", longest))
        .agg(_COUNT.sum())
    )
    found = [tails]
    for length in range(2, longest + 1):
        head = _TEXT.str.head(length)
        tails = tails.filter(length <= _LENGTH).filter(head.is_duplicated())
        found.append(tails.group_by(head).agg(_COUNT.sum()))
    recurring = pl.concat(found).filter(_COUNT > 1).group_by("text").max()
    parts = [recurring.select(part, _COUNT) for part in (_TEXT.str.head(-1), _TEXT.str.tail(-1))]
    return (
        recurring.join(pl.concat(parts), on=["text", "count"], how="anti")
        .select(_TEXT, covers=_COUNT * _LENGTH)
        .sort("covers", "text", descending=True)
    )
