"""The metrics of a comparison, and the counts that they are worked out from.

Held-out text is encoded once, and only counts are kept. So a metric needs no encoding, and a new
one is one entry in `METRICS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Integral
from typing import NamedTuple

from tokenloom.errors import TokenloomError
from tokenloom.views.text import format_metric

BASELINE = "baseline"
"""Stands in place of the algorithm for a tokenizer that the experiment did not train."""


ENOUGH_OCCURRENCES = 100

ENOUGH_SHARE = 0.9
"""The share of learned tokens that should occur that often."""

RENYI_ALPHA = 2.5


@dataclass(frozen=True)
class Counts:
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
class TokenizerInfo:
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

    @property
    def is_baseline(self) -> bool:
        return self.algorithm == BASELINE


@dataclass(frozen=True)
class Measurement:
    info: TokenizerInfo
    total: Counts
    groups: Mapping[str, Counts]
    encoding_seconds: float

    @property
    def loses_text(self) -> bool:
        return self.total.exact < self.total.documents


def by_family(measurements: Iterable[Measurement]) -> list[list[Measurement]]:
    return [list(members) for _, members in groupby(measurements, lambda m: m.info.family)]


@dataclass(frozen=True)
class Settings:
    """Choices that shape figures, and can change without encoding anything again."""

    context_length: int = 512
    model_width: int = 768
    reference_group: str | None = None
    """Set exactly when the held-out text is parallel."""

    def __post_init__(self) -> None:
        for name in ("context_length", "model_width"):
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < 1:
                raise TokenloomError(
                    f"The {name.replace('_', ' ')} is {value!r}. Give a whole number from 1 up."
                )
            # JSON does not take numpy's integers.
            object.__setattr__(self, name, int(value))


class MetricInput(NamedTuple):
    """What one value is worked out from."""

    measurement: Measurement
    counts: Counts
    """That of the whole held-out text, or of one group."""
    settings: Settings


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    """It may hold `{unit}` and `{context_length}`."""
    explanation: str
    format: str
    """Read alike by Python's `format` and by Plotly."""
    value: Callable[[MetricInput], float | None]
    """Gives `None` where the figure does not apply."""
    per_group: bool = True
    has_curve: bool = False
    """Follows from the number of tokens alone, which BPE knows at every size."""
    exported: bool = True
    """Depends on neither the clock nor the settings, so a tokenizer carries it to its card."""
    in_summary: bool = False
    """Is in the short table of a terminal or notebook."""
    always: bool = False
    """Has its column even if no tokenizer has a value, since scripts rely on it."""
    aim: float | None = None
    """A value to mark on the plot against size."""
    is_relative: bool = False
    """Is a multiple of the reference group's value."""

    def show(self, value: float | None) -> str:
        return format_metric(value, self.format)


def _ratio(part: float | None, whole: float) -> float | None:
    return part / whole if part is not None and whole else None


def _relative_tokens(given: MetricInput) -> float | None:
    measurement, counts, settings = given
    if settings.reference_group is None:
        return None
    reference = measurement.groups[settings.reference_group]
    if counts is measurement.total:
        others = [group for group in measurement.groups.values() if group is not reference]
        counts = max(others, key=lambda group: group.tokens)
    return _ratio(counts.tokens, reference.tokens)


def _fits_context(given: MetricInput) -> float | None:
    counts, limit = given.counts, given.settings.context_length
    by_length = zip(counts.lengths, counts.documents_of_length, strict=True)
    return _ratio(sum(count for length, count in by_length if length <= limit), counts.documents)


_METRICS = (
    Metric(
        "tokens",
        "Tokens",
        "How many tokens the held-out text takes: fewer cost less to run, "
        "but need not give a better model.",
        ",.0f",
        lambda e: e.counts.tokens,
        has_curve=True,
        in_summary=True,
    ),
    Metric(
        "relative_tokens",
        "Relative tokens",
        "How many times as many tokens the same content takes as in the reference group; "
        "for the whole text, that of the worst-off group.",
        ".2f",
        _relative_tokens,
        exported=False,
        in_summary=True,
        is_relative=True,
    ),
    Metric(
        "bytes_per_token",
        "Bytes per token",
        "How many bytes of prepared UTF-8 text one token covers, on average.",
        ".2f",
        lambda e: _ratio(e.counts.bytes, e.counts.tokens),
        has_curve=True,
        in_summary=True,
        always=True,
    ),
    Metric(
        "tokens_per_unit",
        "Tokens per {unit}",
        "How many tokens one instruction, operation or word takes, on average.",
        ".2f",
        lambda e: _ratio(e.counts.tokens, e.counts.units),
        has_curve=True,
        in_summary=True,
        always=True,
    ),
    Metric(
        "well_trained",
        f"Seen {ENOUGH_OCCURRENCES} times",
        f"The share of learned tokens that occur {ENOUGH_OCCURRENCES} times or more in the "
        "training text, and so give a model enough examples to learn from.",
        ".1%",
        lambda e: _ratio(e.measurement.info.well_trained, e.measurement.info.learned),
        per_group=False,
        in_summary=True,
        aim=ENOUGH_SHARE,
    ),
    Metric(
        "fits_context",
        "Fit in {context_length:,} tokens",
        "The share of documents that take no more tokens than the context length.",
        ".1%",
        _fits_context,
        exported=False,
        in_summary=True,
    ),
    Metric(
        "round_trip",
        "Round trip",
        "The share of documents that decode to exactly the text that was encoded.",
        ".1%",
        lambda e: _ratio(e.counts.exact, e.counts.documents),
        in_summary=True,
    ),
    Metric(
        "unknown_rate",
        "Unknown",
        "The share of tokens that are the unknown token, each of which loses the text it replaces.",
        ".1%",
        lambda e: e.counts.unknown / max(e.counts.tokens, 1),
        in_summary=True,
    ),
    Metric(
        "split_characters",
        "Split characters",
        "The share of characters whose bytes are spread over more than one token.",
        ".1%",
        lambda e: _ratio(e.counts.split_characters, e.counts.characters),
    ),
    Metric(
        "operand_edges",
        "On operand edges",
        "The share of the places where two tokens meet that cut through no mnemonic, "
        "register or number.",
        ".1%",
        lambda e: _ratio(e.counts.operand_edges, e.counts.edges),
    ),
    Metric(
        "vocabulary_used",
        "Vocabulary used",
        "The share of the vocabulary that occurs at least once in the held-out text.",
        ".1%",
        lambda e: e.counts.distinct_tokens / e.measurement.info.vocab_size,
    ),
    Metric(
        "renyi_efficiency",
        "Rényi efficiency",
        f"How evenly the tokens that occur are used (α = {RENYI_ALPHA}): 1 when all are equally "
        "common, and near 0 when a few dominate.",
        ".3f",
        lambda e: _ratio(e.counts.renyi_entropy, math.log(max(e.counts.distinct_tokens, 1))),
    ),
    Metric(
        "embedding_parameters",
        "Embedding parameters",
        "Vocabulary size times model width; twice that if the output layer has its own weights.",
        ",.0f",
        lambda e: e.measurement.info.vocab_size * e.settings.model_width,
        per_group=False,
        exported=False,
    ),
    Metric(
        "training_seconds",
        "Training time (s)",
        "How long the training run took; sizes that come from one run share its time.",
        ",.2f",
        lambda e: e.measurement.info.training_seconds,
        per_group=False,
        exported=False,
    ),
    Metric(
        "encoding_speed",
        "Encoding (MB/s)",
        "A rough guide, timed while measuring; the BPE sizes of one run share one timing.",
        ",.1f",
        lambda e: _ratio(e.counts.bytes / 1e6, e.measurement.encoding_seconds),
        per_group=False,
        exported=False,
    ),
)
METRICS = {metric.name: metric for metric in _METRICS}


def metrics_for(
    measurements: Iterable[Measurement], settings: Settings, unit: str
) -> dict[str, Metric]:
    """The metrics that apply to some of these tokenizers, titled for this unit and context."""
    words = {"unit": unit, "context_length": settings.context_length}
    given = [MetricInput(each, each.total, settings) for each in measurements]
    return {
        name: replace(metric, title=metric.title.format(**words))
        for name, metric in METRICS.items()
        if metric.always or any(metric.value(each) is not None for each in given)
    }


def exported_metrics(measurement: Measurement) -> dict[str, float]:
    """The figures that a tokenizer takes with it."""
    given = MetricInput(measurement, measurement.total, Settings())
    values = {metric.name: metric.value(given) for metric in METRICS.values() if metric.exported}
    return {name: value for name, value in values.items() if value is not None}
