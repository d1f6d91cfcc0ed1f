"""A close look at one vocabulary: search, extremes, frequencies and real occurrences."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.errors import TokenloomError
from tokenloom.experiments.metrics import ENOUGH_OCCURRENCES
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.ids import Ids
from tokenloom.views.html import DisplayTable, card
from tokenloom.views.plots import rank_plot
from tokenloom.views.text import to_csv

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


_RANKS_DRAWN = 600
_TOKENS_ROUND_IT = 8


_MOST_DIFFERENT = 20

_DOCUMENTS_DRAWN = 5

_TELLING_BYTES = 100
"""Shorter documents come last, because any ratio on a few bytes is extreme."""


@dataclass(frozen=True, eq=False)
class Survey:
    tokenizer: Tokenizer
    corpus: Corpus | None
    table: pd.DataFrame
    counted_on: str | None
    """The text that `count` tells of."""

    def search(self, query: str = "", kinds: Collection[str] = ()) -> pd.DataFrame:
        r"""Tokens with this id, or with this in their text or stored form. Exact matches lead.

        Letter case is ignored, and `\n` and `\t` also find a line feed and a tab.
        """
        table = self.table[self.table["kind"].isin(kinds)] if kinds else self.table
        if not query:
            return table
        exact = (table["text"] == query) | (table["id"].astype(str) == query.strip())
        found = exact | table["stored"].str.contains(query, regex=False)
        for spelling in {query, query.replace(r"\n", "\n").replace(r"\t", "\t")}:
            found |= table["text"].str.contains(spelling, case=False, regex=False)
        return table[found].iloc[np.argsort(~exact[found].to_numpy(), kind="stable")]

    def longest(self, count: int = 20) -> pd.DataFrame:
        return self._learned.nlargest(count, "length")

    def rarest(self, count: int = 20) -> pd.DataFrame:
        """Of the learned tokens that occur at all."""
        return self._learned[self._learned["count"] > 0].nsmallest(count, "count")

    def unused(self) -> pd.DataFrame:
        """Learned tokens that never occur, as when later merges absorb every use of one."""
        return self._learned[self._learned["count"] == 0]

    def plot(self) -> Figure:
        """Occurrences against rank. Beyond the commonest tokens, only some are drawn."""
        ranked = self.table[self.table["count"] > 0].sort_values(
            "count", ascending=False, kind="stable"
        )
        spread = np.geomspace(1, max(len(ranked), 1), _RANKS_DRAWN if len(ranked) else 0)
        ranks = np.unique(spread.round().astype(int))
        drawn = ranked.iloc[ranks - 1]
        return rank_plot(
            ranks=ranks.tolist(),
            counts=drawn["count"].tolist(),
            ids=drawn["id"].tolist(),
            texts=[repr(text) for text in drawn["text"]],
            enough=ENOUGH_OCCURRENCES if self.tokenizer.facts.token_counts else None,
        )

    def occurrences(self, token_id: int, count: int = 10) -> pd.DataFrame:
        """Places in the corpus where encoding gives this token, with the text on both sides."""
        if self.corpus is None:
            raise TokenloomError("Occurrences need text to look in. Give survey a corpus.")
        self.tokenizer.decode([token_id])
        rows: list[tuple[str, ...]] = []
        for shard in self.corpus.shards:
            if len(rows) < count:
                rows += _occurrences(self.tokenizer, shard.load(), token_id, count - len(rows))
        columns = dict.fromkeys(("document", "before", "token", "after"), pl.String)
        return pl.DataFrame(rows, columns, orient="row").to_pandas()

    def to_csv(self) -> bytes:
        return to_csv(self.table)

    @property
    def _learned(self) -> pd.DataFrame:
        return self.table[self.table["kind"] == "learned"]


def survey(tokenizer: Tokenizer, corpus: Corpus | None = None) -> Survey:
    """Counts are those of training where the tokenizer has them, and else those in `corpus`.

    >>> from tokenloom import train
    >>> tokenizer = train(Corpus.from_texts(["the warp and the weft"]), vocab_size=300)
    >>> survey(tokenizer).longest(2)["text"].tolist()
    [' weft', ' warp']
    """
    table = tokenizer.vocabulary()
    if tokenizer.facts.token_counts:
        return Survey(tokenizer, corpus, table, "the training text")
    if corpus is None:
        return Survey(tokenizer, corpus, table, None)

    def count(documents: pl.DataFrame) -> Ids:
        return np.bincount(tokenizer.encode_documents(documents["text"]).ids, minlength=len(table))

    table["count"] = sum(corpus.map(count, stage="Counting tokens"))
    return Survey(tokenizer, corpus, table, corpus.name)


def _occurrences(
    tokenizer: Tokenizer, documents: pl.DataFrame, token_id: int, count: int
) -> Iterator[tuple[str, ...]]:
    encoded = tokenizer.encode_documents(documents["text"])
    places = np.flatnonzero(encoded.ids == token_id)
    # Spread out, they show more kinds of use than the first few would.
    for place in places[np.linspace(0, len(places) - 1, min(count, len(places)), dtype=int)]:
        row = int(np.searchsorted(encoded.offsets, place, "right")) - 1
        at = int(place - encoded.offsets[row])
        yield documents["name"][row], *_in_context(tokenizer, encoded[row], at)


def _in_context(tokenizer: Tokenizer, ids: Ids, at: int) -> tuple[str, str, str]:
    """The token's part is what its neighbours leave, so it holds whole characters."""
    start, end = max(at - _TOKENS_ROUND_IT, 0), at + 1 + _TOKENS_ROUND_IT
    whole = tokenizer.decode(ids[start:end])
    before = _shared_start(whole, tokenizer.decode(ids[start:at]))
    rest = whole[len(before) :]
    after = _shared_start(rest[:0:-1], tokenizer.decode(ids[at + 1 : end])[::-1])[::-1]
    return before.lstrip("\ufffd"), rest.removesuffix(after), after.rstrip("\ufffd")


def _shared_start(first: str, second: str) -> str:
    return commonprefix([first, second])  # noqa: RUF071 - These are texts, not paths.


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
        table = DisplayTable(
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
