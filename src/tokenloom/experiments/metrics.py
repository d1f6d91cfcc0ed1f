"""The metrics of a comparison, and the counts that they are computed from.

Held-out text is encoded once, and only counts are kept. So a metric needs no encoding, and a new
one is one entry in `METRICS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

from tokenloom.experiments.planned_model import (
    BYTES,
    DEFAULT_CONTEXT_LENGTH,
    Amount,
    PlannedModel,
    parse_amount,
    whole_number,
)
from tokenloom.experiments.scores import Score
from tokenloom.views.text import format_metric

BASELINE = "baseline"
"""Stands in place of the algorithm for a tokenizer that the experiment did not train."""

ENOUGH_OCCURRENCES = 100
"""A model can learn a token that occurs this often in its training text."""

RENYI_ALPHA = 2.5

# What measuring records


@dataclass(frozen=True)
class Counts:
    """One tokenizer's counts on the held-out text, or on one group of it."""

    documents: int
    bytes: int
    characters: int
    units: int
    """Instructions, operations or words, depending on the domain."""
    tokens: int
    exact: int
    """Documents that decode to exactly themselves."""
    unknown: int
    """Occurrences of the unknown token."""
    split_characters: int
    """Characters whose bytes are spread over several tokens."""
    edges: int
    """Places where two tokens meet, in the documents of code that their tokens line up with."""
    operand_edges: int
    """The `edges` that cut through no mnemonic, register or number."""
    distinct_tokens: int
    renyi_entropy: float
    lengths: list[int]
    """Each length, in tokens, that some document has."""
    documents_of_length: list[int]
    """How many documents have each of `lengths`."""
    shared_tokens: int = 0
    """On parallel text, the tokens of the documents that every group has."""
    compressed_bytes: int = 0
    """An estimate of the text's size under bzip2, where groups of different scripts need one."""

    @property
    def loses_text(self) -> bool:
        return self.exact < self.documents


@dataclass(frozen=True)
class TokenizerInfo:
    """A tokenizer's names in an experiment, and what is known of it without held-out text."""

    name: str
    """Unique in the experiment, and safe as the name of a folder."""
    label: str
    """The name to show: a baseline's own name, and otherwise `name`."""
    algorithm: str
    boundaries: str | None
    family: str
    """The name shared by the tokenizers that differ only in size."""
    vocab_size: int
    learned: int
    """How many of the tokens were learned, as opposed to the alphabet and the special tokens."""
    well_trained: int | None
    """How many learned tokens occur often enough in the training text. `None` for a baseline."""
    training_seconds: float | None = None
    fell_short: bool = False
    """Whether a larger size was asked for, which the corpus could not fill."""
    normalizer: str | None = None
    digits: int | None = None

    @property
    def is_baseline(self) -> bool:
        return self.algorithm == BASELINE


@dataclass(frozen=True)
class Measurement:
    """One tokenizer's counts on the whole held-out text and on each group of it."""

    info: TokenizerInfo
    total: Counts
    groups: Mapping[str, Counts]
    encoding_seconds: float
    scores: Sequence[Score] = ()
    """One for each seed, in order."""

    @property
    def loses_text(self) -> bool:
        return self.total.loses_text

    @property
    def bits_per_byte(self) -> float | None:
        return _mean([each.bits_per_byte for each in self.scores])

    @property
    def spread(self) -> float | None:
        """The distance from the best seed's bits per byte to the worst's, if there are several."""
        losses = [each.bits_per_byte for each in self.scores]
        return max(losses) - min(losses) if len(losses) > 1 else None


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def by_family(measurements: Iterable[Measurement]) -> list[list[Measurement]]:
    """Group measurements by family. The members of a family must be next to each other."""
    return [list(members) for _, members in groupby(measurements, lambda m: m.info.family)]


# The metrics


@dataclass(frozen=True)
class Settings:
    """Choices that affect the recommendation and some metrics, and need no training to change."""

    context_length: int = DEFAULT_CONTEXT_LENGTH
    reference_group: str | None = None
    """Set exactly when the held-out text is parallel."""
    # These are `None` unless the user gave them.
    model_size: int | None = None
    model_width: int | None = None
    training_bytes: int | None = None

    @property
    def model(self) -> PlannedModel:
        return PlannedModel.of(self.model_size, self.model_width)

    def updated(
        self,
        *,
        context_length: int | None = None,
        model_size: Amount | None = None,
        model_width: int | None = None,
        training_bytes: Amount | None = None,
    ) -> Settings:
        """Check a user's values, and copy the settings with those that are not `None`."""
        changes: dict[str, Any] = {}
        if context_length is not None:
            changes["context_length"] = whole_number(context_length, "context length")
        if model_width is not None:
            changes["model_width"] = whole_number(model_width, "model width")
        if model_size is not None:
            changes["model_size"] = parse_amount(model_size, "model_size")
        if training_bytes is not None:
            changes["training_bytes"] = parse_amount(training_bytes, "training_bytes", BYTES)
        return replace(self, **changes)


class MetricInput(NamedTuple):
    """What one value of a metric is computed from."""

    measurement: Measurement
    counts: Counts
    """The measurement's counts on the whole held-out text, or on one group."""
    settings: Settings


@dataclass(frozen=True)
class Metric:
    """One measured number: how to compute it, how to show it, and where it appears."""

    name: str
    title: str
    """The heading, which may hold the fields `{unit}` and `{context_length}`."""
    explanation: str
    format: str
    """A number format that Python's `format` and Plotly read alike."""
    value: Callable[[MetricInput], float | None]
    """Computes the value, or `None` where the metric does not apply."""
    per_group: bool = True
    """Whether each group has a value of its own."""
    has_curve: bool = False
    """Whether the value follows from the number of tokens alone, which BPE knows at every size."""
    exported: bool = True
    """Whether a tokenizer keeps the value for its card: not if timing or a setting affects it."""
    in_summary: bool = False
    """Whether the short table in a terminal or notebook has this metric."""
    always: bool = False
    """Whether to keep the column even if no tokenizer has a value, since scripts rely on it."""
    is_relative: bool = False
    """Whether the value is a multiple of the reference group's."""

    def titled(self, **fields: object) -> Metric:
        """Copy the metric, with the fields of its title filled in."""
        return replace(self, title=self.title.format(**fields))

    def show(self, value: float | None) -> str:
        """Format a value of this metric."""
        return format_metric(value, self.format)


def _ratio(part: float | None, whole: float) -> float | None:
    """Divide, or give `None` if `part` is unknown or `whole` is 0."""
    return part / whole if part is not None and whole else None


def _relative_tokens(data: MetricInput) -> float | None:
    """Divide a group's tokens by the reference's. The whole text takes the worst other group's."""
    measurement, counts, settings = data
    if settings.reference_group is None:
        return None
    reference = measurement.groups[settings.reference_group]
    if counts is measurement.total:
        others = [group for group in measurement.groups.values() if group is not reference]
        counts = max(others, key=lambda group: group.shared_tokens)
    return _ratio(counts.shared_tokens, reference.shared_tokens)


def _fits_context(data: MetricInput) -> float | None:
    counts, limit = data.counts, data.settings.context_length
    by_length = zip(counts.lengths, counts.documents_of_length, strict=True)
    return _ratio(sum(count for length, count in by_length if length <= limit), counts.documents)


METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            "tokens",
            "Tokens",
            "How many tokens the held-out text takes: fewer cost less to run, "
            "but need not give a better model.",
            ",.0f",
            lambda data: data.counts.tokens,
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
            "shared_tokens",
            "Tokens for the same content",
            "How many tokens the documents that every group shares take.",
            ",.0f",
            lambda data: data.counts.shared_tokens if data.settings.reference_group else None,
            exported=False,
        ),
        Metric(
            "tokens_per_compressed_byte",
            "Tokens per compressed byte",
            "How many tokens the text takes for each byte of its size under bzip2, which is "
            "roughly the same for the same content in any script.",
            ".2f",
            lambda data: _ratio(data.counts.tokens, data.counts.compressed_bytes),
            exported=False,
        ),
        Metric(
            "bytes_per_token",
            "Bytes per token",
            "How many bytes of prepared UTF-8 text one token covers, on average.",
            ".2f",
            lambda data: _ratio(data.counts.bytes, data.counts.tokens),
            has_curve=True,
            in_summary=True,
            always=True,
        ),
        Metric(
            "tokens_per_unit",
            "Tokens per {unit}",
            "How many tokens one instruction, operation or word takes, on average.",
            ".2f",
            lambda data: _ratio(data.counts.tokens, data.counts.units),
            has_curve=True,
            in_summary=True,
            always=True,
        ),
        Metric(
            "bits_per_byte",
            "Bits per byte",
            "A small model's loss on held-out text, the mean over its seeds. Lower is better, "
            "among tokenizers of one size.",
            ".3f",
            lambda data: data.measurement.bits_per_byte,
            per_group=False,
            exported=False,
            in_summary=True,
        ),
        Metric(
            "bits_spread",
            "Spread of seeds",
            "How far apart the bits per byte of the best and the worst seed are. A difference "
            "within this is a tie.",
            ".3f",
            lambda data: data.measurement.spread,
            per_group=False,
            exported=False,
            in_summary=True,
        ),
        Metric(
            "bits_per_unit",
            "Bits per {unit}",
            "The same loss for each instruction, operation or word.",
            ".2f",
            lambda data: _mean([each.bits_per_unit for each in data.measurement.scores]),
            per_group=False,
            exported=False,
            in_summary=True,
        ),
        Metric(
            "well_trained",
            f"Seen {ENOUGH_OCCURRENCES} times",
            f"The share of learned tokens that occur {ENOUGH_OCCURRENCES} times or more in the "
            "text that trained the tokenizer.",
            ".1%",
            lambda data: _ratio(data.measurement.info.well_trained, data.measurement.info.learned),
            per_group=False,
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
            "The share of documents that decode to exactly the text that was encoded, apart from "
            "what a normalizer that you asked for changes.",
            ".1%",
            lambda data: _ratio(data.counts.exact, data.counts.documents),
            in_summary=True,
        ),
        Metric(
            "unknown_rate",
            "Unknown",
            "The share of tokens that are the unknown token, each of which loses the text "
            "it replaces.",
            ".1%",
            lambda data: data.counts.unknown / max(data.counts.tokens, 1),
            in_summary=True,
        ),
        Metric(
            "split_characters",
            "Split characters",
            "The share of characters whose bytes are spread over more than one token.",
            ".1%",
            lambda data: _ratio(data.counts.split_characters, data.counts.characters),
        ),
        Metric(
            "operand_edges",
            "On operand edges",
            "The share of the places where two tokens meet that cut through no mnemonic, "
            "register or number.",
            ".1%",
            lambda data: _ratio(data.counts.operand_edges, data.counts.edges),
        ),
        Metric(
            "vocabulary_used",
            "Vocabulary used",
            "The share of the vocabulary that occurs at least once in the held-out text.",
            ".1%",
            lambda data: data.counts.distinct_tokens / data.measurement.info.vocab_size,
        ),
        Metric(
            "renyi_efficiency",
            "Rényi efficiency",
            f"How evenly the tokens that occur are used (α = {RENYI_ALPHA}): 1 when all are "
            "equally common, and near 0 when a few dominate.",
            ".3f",
            lambda data: _ratio(
                data.counts.renyi_entropy, math.log(max(data.counts.distinct_tokens, 1))
            ),
        ),
        Metric(
            "embedding_parameters",
            "Embedding parameters",
            "Vocabulary size times model width; twice that if the output layer has its own "
            "weights.",
            ",.0f",
            lambda data: data.measurement.info.vocab_size * data.settings.model.width,
            per_group=False,
            exported=False,
        ),
        Metric(
            "training_seconds",
            "Training time (s)",
            "How long the training run took; sizes that come from one run share its time.",
            ",.2f",
            lambda data: data.measurement.info.training_seconds,
            per_group=False,
            exported=False,
        ),
        Metric(
            "encoding_speed",
            "Encoding (MB/s)",
            "A rough guide, timed while measuring; the BPE sizes of one run share one timing.",
            ",.1f",
            lambda data: _ratio(data.counts.bytes / 1e6, data.measurement.encoding_seconds),
            per_group=False,
            exported=False,
        ),
    )
}


def metrics_for(
    measurements: Iterable[Measurement], settings: Settings, unit: str
) -> dict[str, Metric]:
    """Select the metrics that apply to any of these tokenizers, and fill in their titles."""
    inputs = [MetricInput(each, each.total, settings) for each in measurements]
    return {
        name: metric.titled(unit=unit, context_length=settings.context_length)
        for name, metric in METRICS.items()
        if metric.always or any(metric.value(each) is not None for each in inputs)
    }


def exported_metrics(measurement: Measurement) -> dict[str, float]:
    """Compute the metrics that a trained tokenizer keeps in its metadata."""
    data = MetricInput(measurement, measurement.total, Settings())
    values = {metric.name: metric.value(data) for metric in METRICS.values() if metric.exported}
    return {name: value for name, value in values.items() if value is not None}
