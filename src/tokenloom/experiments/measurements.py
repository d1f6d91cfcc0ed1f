"""What is counted on held-out text. Every figure follows from these counts, with no encoding."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

BASELINE = "baseline"
"""Stands in place of the algorithm for a tokenizer that the experiment did not train."""


@dataclass(frozen=True)
class Tally:
    """One tokenizer on the held-out text, or on one group of it."""

    documents: int
    bytes: int
    characters: int
    units: int
    tokens: int
    exact: int
    """Documents that decode to exactly themselves."""
    unknown: int
    split_characters: int
    edges: int
    """Places where two tokens meet, in code whose tokens could be laid over it."""
    operand_edges: int
    distinct_tokens: int
    renyi_entropy: float
    lengths: list[int]
    """Each length, in tokens, that some document has."""
    documents_of_length: list[int]


@dataclass(frozen=True)
class Identity:
    """Which tokenizer of an experiment this is, and what is known of it without held-out text."""

    name: str
    """Safe as the name of a folder."""
    label: str
    """A baseline's name as it was given, and otherwise `name`."""
    algorithm: str
    boundaries: str | None
    family: str
    """Shared by the tokenizers that differ only in size."""
    vocab_size: int
    learned: int
    well_trained: int | None
    """Learned tokens that are frequent in the training text, where its counts are known."""
    training_seconds: float | None = None


@dataclass(frozen=True)
class Measurement:
    identity: Identity
    total: Tally
    groups: Mapping[str, Tally]
    encoding_seconds: float

    @property
    def loses_text(self) -> bool:
        return self.total.exact < self.total.documents


def by_family(measurements: Iterable[Measurement]) -> list[list[Measurement]]:
    return [list(members) for _, members in groupby(measurements, lambda m: m.identity.family)]
