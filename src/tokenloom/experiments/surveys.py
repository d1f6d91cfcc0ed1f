"""A close look at one vocabulary: search, extremes, frequencies and real occurrences."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.errors import TokenloomError
from tokenloom.experiments.metrics import ENOUGH_OCCURRENCES
from tokenloom.spreadsheet import to_csv
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.encoded import Ids
from tokenloom.views.figures import rank_figure

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_RANKS_DRAWN = 600
_TOKENS_ROUND_IT = 8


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
        return rank_figure(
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
