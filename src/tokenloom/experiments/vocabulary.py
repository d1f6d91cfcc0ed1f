"""`survey`: searching one vocabulary, ranking its tokens and finding where they occur."""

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
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.ids import Ids
from tokenloom.views.html import without_signs
from tokenloom.views.plots import rank_plot
from tokenloom.views.text import to_csv, to_xlsx

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_RANKS_DRAWN = 600
_CONTEXT_TOKENS = 8
"""How many tokens an occurrence shows on each side."""


@dataclass(frozen=True, eq=False)
class Survey:
    """A tokenizer's vocabulary, with how often each token occurs. Get one from `survey`."""

    tokenizer: Tokenizer
    corpus: Corpus | None
    """The documents that `occurrences` looks in."""
    table: pd.DataFrame
    """A row for each token: its `id`, `text`, `stored` form, `length`, `count` and `kind`."""
    counted_on: str | None
    """The text that the `count` column comes from, or `None` if there are no counts."""

    def search(self, query: str = "", kinds: Collection[str] = ()) -> pd.DataFrame:
        r"""Find tokens by id, text or stored form. Exact matches come first.

        Args:
            query: An id, or a part of a token's text or stored form. In the text, letter case is
                ignored, `\n` and `\t` also find a line feed and a tab, and so do the app's signs
                `␣`, `↵` and `⇥` for blanks. Empty finds every token.
            kinds: The kinds of token to search, such as `["learned"]`. By default all.
        """
        table = self.table[self.table["kind"].isin(kinds)] if kinds else self.table
        if not query:
            return table
        exact = found = table["id"].astype(str) == query.strip()
        for variant in {query, without_signs(query.replace(r"\n", "\n").replace(r"\t", "\t"))}:
            exact = exact | (table["text"] == variant)
            found = found | table["stored"].str.contains(variant, regex=False)
            found |= table["text"].str.contains(variant, case=False, regex=False)
        return table[found].iloc[np.argsort(~exact[found].to_numpy(), kind="stable")]

    def longest(self, count: int = 20) -> pd.DataFrame:
        """List the learned tokens with the most bytes, longest first.

        Args:
            count: The most tokens to list.
        """
        return self._learned.nlargest(count, "length")

    def rarest(self, count: int = 20) -> pd.DataFrame:
        """List the learned tokens that occur least, but at least once, rarest first.

        Args:
            count: The most tokens to list.
        """
        return self._learned[self._learned["count"] > 0].nsmallest(count, "count")

    def unused(self) -> pd.DataFrame:
        """List the learned tokens that never occur, as when later merges absorb every use."""
        return self._learned[self._learned["count"] == 0]

    def plot(self) -> Figure:
        """Plot each token's count against its rank. Beyond the commonest, only some are drawn."""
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
        """Find places in the corpus where encoding gives a token.

        Args:
            token_id: The token to look for.
            count: The most places to list.

        Returns:
            A row for each place: the `document`'s name, the text `before`, the `token` and the
            text `after`.

        Raises:
            TokenloomError: If the survey has no corpus, or the vocabulary has no such id.
        """
        if self.corpus is None:
            raise TokenloomError("Occurrences need text to look in. Give survey a corpus.")
        self.tokenizer.decode([token_id])  # Raises for an id outside the vocabulary.
        rows: list[tuple[str, ...]] = []
        for shard in self.corpus.shards:
            if len(rows) < count:
                rows += _occurrences(self.tokenizer, shard.load(), token_id, count - len(rows))
        columns = dict.fromkeys(("document", "before", "token", "after"), pl.String)
        return pl.DataFrame(rows, columns, orient="row").to_pandas()

    def to_csv(self) -> bytes:
        """Give `table` as CSV in UTF-8, with an apostrophe before any formula-like text."""
        return to_csv(self.table)

    def to_xlsx(self) -> bytes:
        """Give `table` as an Excel workbook, in which every token is a text cell."""
        return to_xlsx(self.table)

    @property
    def _learned(self) -> pd.DataFrame:
        return self.table[self.table["kind"] == "learned"]


def survey(tokenizer: Tokenizer, corpus: Corpus | None = None) -> Survey:
    """Open a tokenizer's vocabulary for searching, ranking and finding tokens in real text.

    Args:
        tokenizer: The tokenizer to look at. If it has counts from training, those are used.
        corpus: The documents to find occurrences in. The tokens are also counted in these if the
            tokenizer has no counts from training.

    >>> from tokenloom import train
    >>> tokenizer = train(Corpus.from_texts(["the warp and the weft"] * 2), vocab_size=300)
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
    """Yield up to `count` rows of `Survey.occurrences` from one shard."""
    encoded = tokenizer.encode_documents(documents["text"])
    places = np.flatnonzero(encoded.ids == token_id)
    # Places spread over the shard show more kinds of use than the first few would.
    for place in places[np.linspace(0, len(places) - 1, min(count, len(places)), dtype=int)]:
        row = int(np.searchsorted(encoded.offsets, place, "right")) - 1
        at = int(place - encoded.offsets[row])
        yield documents["name"][row], *_in_context(tokenizer, encoded[row], at)


def _in_context(tokenizer: Tokenizer, ids: Ids, at: int) -> tuple[str, str, str]:
    """Decode the token at `at` and its neighbours, as the texts before, of and after it.

    The token's text is whatever its neighbours leave, so it holds whole characters.
    """
    start, end = max(at - _CONTEXT_TOKENS, 0), at + 1 + _CONTEXT_TOKENS
    whole = tokenizer.decode(ids[start:end])
    before = _common_prefix(whole, tokenizer.decode(ids[start:at]))
    rest = whole[len(before) :]
    after = _common_prefix(rest[:0:-1], tokenizer.decode(ids[at + 1 : end])[::-1])[::-1]
    return before.lstrip("\ufffd"), rest.removesuffix(after), after.rstrip("\ufffd")


def _common_prefix(first: str, second: str) -> str:
    return commonprefix([first, second])  # noqa: RUF071 - These are texts, not paths.
