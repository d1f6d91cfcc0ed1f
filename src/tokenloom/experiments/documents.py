"""Single documents: where two tokenizers differ most, and where one does worst."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.tokenizer import Tokenizer
from tokenloom.views.cards import Table, card

if TYPE_CHECKING:
    import pandas as pd

_MOST_DIFFERENT = 20
_DOCUMENTS_DRAWN = 5
_TELLING_BYTES = 100
"""Shorter documents come last, because any ratio on a few bytes is extreme."""


@dataclass(frozen=True, eq=False)
class Difference:
    summary: str
    shared: pd.DataFrame
    """The `text` of each token, and its `first_id` and `second_id`."""
    only_first: pd.DataFrame
    only_second: pd.DataFrame
    documents: pd.DataFrame
    """With their tokens under the `first` and the `second`, most different first."""

    def _repr_html_(self) -> str:
        rows = self.documents[["name", "first", "second"]].head(_DOCUMENTS_DRAWN)
        table = Table(
            ["Document", "Tokens in the first", "In the second"], rows.to_numpy().tolist()
        )
        return card("Side by side", {}, kind="Difference", notes=[self.summary], table=table)


def difference(first: Tokenizer, second: Tokenizer, corpus: Corpus) -> Difference:
    """Tokens are matched by the bytes they stand for, however their files spell them."""
    ours, theirs = _ordinary_tokens(first), _ordinary_tokens(second)
    shared = ours.rename({"id": "first_id"}).join(
        theirs.select("bytes", second_id="id"), on="bytes", maintain_order="left"
    )
    only_first, only_second = (
        tokens.join(other, on="bytes", how="anti", maintain_order="left")
        for tokens, other in ((ours, theirs), (theirs, ours))
    )
    documents = _highest(
        corpus,
        lambda texts: {"first": _lengths(first, texts), "second": _lengths(second, texts)},
        (pl.col("first").log1p() - pl.col("second").log1p()).abs(),
        _MOST_DIFFERENT,
    )
    return Difference(
        f"{first.name} and {second.name} share {len(shared):,} tokens. Only the first has "
        f"{len(only_first):,} more, and only the second {len(only_second):,}.",
        shared.drop("bytes").to_pandas(),
        only_first.drop("bytes").to_pandas(),
        only_second.drop("bytes").to_pandas(),
        documents.to_pandas(),
    )


def worst_compressed(tokenizer: Tokenizer, corpus: Corpus, count: int = 10) -> pd.DataFrame:
    """The documents with the fewest bytes per token."""
    bytes_per_token = pl.col("text").str.len_bytes() / pl.col("tokens")
    worst = _highest(
        corpus, lambda texts: {"tokens": _lengths(tokenizer, texts)}, -bytes_per_token, count
    )
    return worst.with_columns(bytes_per_token=bytes_per_token).to_pandas()


def _ordinary_tokens(tokenizer: Tokenizer) -> pl.DataFrame:
    rows = [
        (token.text, token.id, token.bytes)
        for token in tokenizer.tokens
        if token.bytes and token.kind in ("base", "learned")
    ]
    tokens = pl.DataFrame(
        rows, {"text": pl.String, "id": pl.Int64, "bytes": pl.Binary}, orient="row"
    )
    return tokens.unique("bytes", keep="first", maintain_order=True)


def _lengths(tokenizer: Tokenizer, texts: pl.Series) -> pl.Series:
    return pl.Series(np.diff(tokenizer.encode_documents(texts).offsets))


def _highest(
    corpus: Corpus,
    columns: Callable[[pl.Series], dict[str, pl.Series]],
    score: pl.Expr,
    count: int,
) -> pl.DataFrame:
    def best(documents: pl.DataFrame) -> pl.DataFrame:
        telling = pl.col("text").str.len_bytes() >= _TELLING_BYTES
        ranked = documents.sort(telling, score, descending=True, maintain_order=True)
        return ranked.filter(pl.col("text") != "").head(count)

    def of_shard(documents: pl.DataFrame) -> pl.DataFrame:
        return best(documents.with_columns(**columns(documents["text"])))

    return best(pl.concat([of_shard(corpus.head(0)), *corpus.map(of_shard, stage="Encoding")]))
