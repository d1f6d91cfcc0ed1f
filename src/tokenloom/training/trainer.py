"""What a trainer is given, what it gives back, and the steps that several trainers share.

A trainer is the function behind an algorithm: it takes a `TrainingInput` to a `TrainedModel`.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus import Corpus
from tokenloom.domains.domain import Form
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.data import CONTROL_TOKENS, UNKNOWN_TOKEN, Metadata
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.training.counting import ChunkCounts, count_chunks

CONTROL_AND_UNKNOWN = (*CONTROL_TOKENS, UNKNOWN_TOKEN)
LEAST_COUNT = 2
"""How often text must occur to become a token, whatever its weight.

A vocabulary is shared, and a password that occurs once must not be in it. Single characters are
exempt.
"""


@dataclass(frozen=True, kw_only=True)
class TrainingInput:
    """A trainer's input: corpus, pipeline and largest vocabulary size."""

    corpus: Corpus
    pipeline: Pipeline
    """The steps and the added tokens asked for. The trainer adds what its model needs."""
    largest: int
    """The largest vocabulary size that will be asked for."""
    facts: Metadata
    """The metadata that every size starts with."""
    form: Form
    weights: Mapping[str, int]
    """Every group's weight as a whole number. Empty if no weights were given."""
    held_out: Corpus | None
    executor: Executor | None

    def count(self, *, with_held_out: bool = False) -> ChunkCounts:
        """Count the corpus's chunks, and on request those of the held-out text too."""
        counts = count_chunks(
            self.corpus,
            self.pipeline,
            form=self.form,
            weights=self.weights,
            held_out=self.held_out if with_held_out else None,
            executor=self.executor,
        )
        if not counts.chunks["weight"].sum():
            raise TokenloomError(f"There is nothing to train on: {self.corpus.name} holds no text.")
        return counts


@dataclass(frozen=True)
class TrainedModel:
    """A trainer's result: the work that all sizes share, and the way to finish any one size."""

    smallest: int
    """The smallest vocabulary size that works."""
    base: str
    """What the smallest vocabulary consists of, to explain why a size is too small."""
    at_size: Callable[[int], Tokenizer]
    """Makes the tokenizer of a size from `smallest` up to the input's `largest`."""
    curve: NDArray[np.int64] | None = None
    """Rows of (size, held-out tokens), if every smaller size is the first merges of the largest."""


Trainer = Callable[[TrainingInput], TrainedModel]


def numbered(tokens: Sequence[str]) -> dict[str, int]:
    """Give tokens their ids in order. A repeated token keeps its first place.

    >>> numbered(["a", "b", "a", "c"])
    {'a': 0, 'b': 1, 'c': 2}
    """
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def heaviest_first(counted: pl.DataFrame) -> list[str]:
    """List the texts that have any weight, the heaviest first. Ties are in order of text."""
    ranked = counted.filter(pl.col("weight") > 0).sort("weight", "text", descending=[True, False])
    return ranked["text"].to_list()


def recurring(counted: pl.DataFrame, exempt: str = "(?s).") -> pl.DataFrame:
    """Keep the counted texts that recur, and those that wholly match the expression `exempt`."""
    is_exempt = pl.col("text").str.contains(f"^(?:{exempt})$")
    return counted.filter((pl.col("count") >= LEAST_COUNT) | is_exempt)


def with_token_counts(tokenizer: Tokenizer, counts: ChunkCounts) -> Tokenizer:
    """Record how often each token occurs in training, by encoding each distinct chunk once."""
    counted = pl.concat(
        table.select("text", "count") for table in (counts.chunks, counts.special_tokens)
    )
    encoded = tokenizer.encode_batch(counted["text"].to_list(), plain=True)
    repeats = np.repeat(counted["count"].to_numpy(), np.diff(encoded.offsets))
    totals = np.bincount(encoded.ids, repeats, tokenizer.vocab_size).astype(np.int64)
    return tokenizer.with_facts(token_counts=tuple(totals.tolist()))
