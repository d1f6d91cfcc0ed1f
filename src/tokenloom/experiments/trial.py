"""A tokenizer tried on some text: the evidence that the health checks read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.tokenizer import Tokenizer


@dataclass(frozen=True)
class Trial:
    documents: int = 0
    lengths: Counter[int] = field(default_factory=Counter)
    """How many documents take each number of tokens."""
    produced: frozenset[int] = frozenset()
    changed: int = 0
    """Documents that do not come back exactly. The fields below tell of those alone."""
    characters: frozenset[str] = frozenset()
    unknown_tokens: int = 0
    shortest_changed: str | None = None
    shortest_with_unknown: str | None = None

    def __add__(self, other: Trial) -> Trial:
        return Trial(
            self.documents + other.documents,
            self.lengths + other.lengths,
            self.produced | other.produced,
            self.changed + other.changed,
            self.characters | other.characters,
            self.unknown_tokens + other.unknown_tokens,
            _shortest([self.shortest_changed, other.shortest_changed]),
            _shortest([self.shortest_with_unknown, other.shortest_with_unknown]),
        )


def try_on(tokenizer: Tokenizer, corpus: Corpus, executor: Executor | None) -> Trial:
    shards = corpus.map(partial(_try_on_shard, tokenizer), stage="Checking", executor=executor)
    return reduce(add, shards, Trial())


def characters_of(texts: pl.Series) -> frozenset[str]:
    r"""Each character, alone and with the marks that follow it, which a normaliser may join.

    >>> sorted(characters_of(pl.Series(["aa\u0301"]))) == ["a", "a\u0301", "\u0301"]
    True
    """
    marked = texts.str.extract_all(r"\P{M}\p{M}+").explode().drop_nulls().unique()
    return frozenset(marked).union(*texts)


def _try_on_shard(tokenizer: Tokenizer, shard: pl.DataFrame) -> Trial:
    encoded = tokenizer.encode_documents(shard["text"])
    decoded = map(tokenizer.restore, tokenizer.decode_batch(encoded))
    changed = [
        (text, int((ids == tokenizer.unknown_id).sum()))
        for text, ids, back in zip(shard["text"], encoded, decoded, strict=True)
        if back != text
    ]
    return Trial(
        documents=len(shard),
        lengths=Counter(map(len, encoded)),
        produced=frozenset(np.flatnonzero(np.bincount(encoded.ids)).tolist()),
        changed=len(changed),
        characters=characters_of(pl.Series([text for text, _ in changed], dtype=pl.String)),
        unknown_tokens=sum(unknown for _, unknown in changed),
        shortest_changed=_shortest(text for text, _ in changed),
        shortest_with_unknown=_shortest(text for text, unknown in changed if unknown),
    )


def _shortest(texts: Iterable[str | None]) -> str | None:
    """The shortest that has something to read makes the clearest example."""
    present = (text for text in texts if text is not None)
    return min(present, key=lambda text: (text.isspace(), len(text)), default=None)
