"""An experiment's data, and its presentation as table rows.

The files that plot, report and store an experiment all take `ExperimentData`. `Experiment` adds
the methods that call those files, so the two classes are apart to avoid a circle of imports.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Preparation
from tokenloom.errors import choose
from tokenloom.experiments.metrics import Measurement, Metric, MetricInput, Settings, metrics_for
from tokenloom.experiments.scores import Budget
from tokenloom.tokenizer.data import Metadata
from tokenloom.tokenizer.tokenizer import Tokenizer
from tokenloom.views.html import DisplayTable

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]
"""One row of a table, by column name."""

_IDENTIFYING_COLUMNS = ("name", "label", "algorithm", "boundaries", "vocab_size")
_OPTIONAL_COLUMNS = ("normalizer", "digits")
"""These follow the boundaries, in an experiment where some tokenizer has one."""


@dataclass(frozen=True)
class Recommendation:
    """The name of the recommended tokenizer, and why."""

    name: str
    reason: str
    """Two sentences: which model was assumed, and which bound decided the size."""
    advice: Sequence[str] = ()
    """Sentences on the choice of algorithm and boundaries, and on how much text to read."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExperimentData:
    """The fields of an experiment, and the look-ups on them."""

    name: str
    created: str
    """When the comparison ran, in ISO 8601 and UTC."""
    corpus_name: str
    options: Mapping[str, Any]
    """What `compare` was asked for, as plain values."""
    method: str
    """How the held-out text was chosen."""
    notes: Sequence[str]
    """Caveats on the metrics, such as a tokenizer that loses text."""
    failures: Mapping[str, str]
    """Tokenizers that could not be trained or measured, each with the reason."""
    recommendation: Recommendation | None
    """`None` if only baselines were measured."""
    settings: Settings
    measurements: Mapping[str, Measurement]
    tokenizers: Mapping[str, Tokenizer]
    curves: Mapping[str, Sequence[tuple[int, int]]]
    """For each family of BPEs, (size, held-out tokens) at sizes close enough to draw a line."""
    held_out: Corpus
    """A sample of the held-out documents. The metrics come from all of them."""
    held_out_fingerprint: str
    """The fingerprint of all the held-out documents, which says if experiments are comparable."""
    budget: Budget | None = None
    """What the models behind the scores were trained with, or `None` if there are no scores."""

    # An experiment of format version 1 has none of the rest.
    standouts: Corpus | None = None
    """The held-out documents that a tokenizer compresses worst, or on which two differ most."""
    corpus_fingerprint: str | None = None
    distinct_bytes: int | None = None
    """The size of the corpus before any sampling, with near-copies counted once."""
    trained_on_bytes: int | None = None
    """The size of the text that the tokenizers were trained on."""

    @property
    def domain(self) -> str:
        return self.held_out.domain

    @property
    def unit(self) -> str:
        """What the domain counts tokens against: an instruction, an operation or a word."""
        return domain_named(self.domain).unit

    @property
    def names(self) -> list[str]:
        """The names of the tokenizers that were measured, in the order of the table."""
        return list(self.measurements)

    def measurement(self, name: str) -> Measurement:
        """Look up one tokenizer's counts on the held-out text.

        Args:
            name: One of `names`, or a baseline's own name.
        """
        labelled = (each for each in self.measurements.values() if each.info.label == name)
        if name not in self.measurements and (found := next(labelled, None)):
            return found
        return choose(self.measurements, name, "tokenizer")

    def tokenizer(self, name: str) -> Tokenizer:
        """Look up a tokenizer, exactly as it was measured.

        Args:
            name: One of `names`, or a baseline's own name.
        """
        return self.tokenizers[self.measurement(name).info.name]

    @property
    def context_length(self) -> int:
        return self.settings.context_length

    @property
    def model_width(self) -> int:
        return self.settings.model.width

    @property
    def model_size(self) -> int:
        """The planned model's parameters without its embeddings, as given or assumed."""
        return self.settings.model.size

    @property
    def training_bytes(self) -> int | None:
        """The distinct text that the model will be trained on, as given or assumed."""
        return self.settings.training_bytes or self.distinct_bytes

    @property
    def reference_group(self) -> str | None:
        """The group that the others are compared with, or `None` if the text is not parallel."""
        return self.settings.reference_group

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics that apply to this experiment, by name."""
        return metrics_for(self.measurements.values(), self.settings, self.unit)

    @property
    def group_metrics(self) -> dict[str, Metric]:
        """The metrics that have a value for each group, by name."""
        return {name: metric for name, metric in self.metrics.items() if metric.per_group}

    @property
    def groups(self) -> list[str]:
        """The names of the groups that were measured, such as binaries or languages."""
        return list(next(iter(self.measurements.values())).groups)


# Tables


def tokenizer_rows(experiment: ExperimentData) -> list[Record]:
    """Compute the rows of `Experiment.table`, one for each tokenizer."""
    metrics = experiment.metrics.values()
    infos = [each.info for each in experiment.measurements.values()]
    used = [name for name in _OPTIONAL_COLUMNS if any(getattr(info, name) for info in infos)]
    columns = [*_IDENTIFYING_COLUMNS[:-1], *used, _IDENTIFYING_COLUMNS[-1]]
    return [
        {column: getattr(each.info, column) for column in columns}
        | _metric_values(metrics, MetricInput(each, each.total, experiment.settings))
        for each in experiment.measurements.values()
    ]


def group_rows(experiment: ExperimentData) -> list[Record]:
    """Compute the rows of `Experiment.by_group`, one for each tokenizer and group."""
    metrics = experiment.group_metrics.values()
    return [
        {"name": name, "group": group, "documents": counts.documents, "bytes": counts.bytes}
        | _metric_values(metrics, MetricInput(each, counts, experiment.settings))
        for name, each in experiment.measurements.items()
        for group, counts in each.groups.items()
    ]


def _metric_values(metrics: Iterable[Metric], data: MetricInput) -> Record:
    return {metric.name: metric.value(data) for metric in metrics}


def as_frame(rows: Sequence[Record]) -> pd.DataFrame:
    """Make a pandas table of the rows. Importing pandas is slow, so it waits until here."""
    import pandas as pd

    return pd.DataFrame(rows)


def display_table(experiment: ExperimentData, metrics: Sequence[Metric]) -> DisplayTable:
    """Format a table of `metrics` for display, with the recommended tokenizer's row marked."""
    rows = [
        [row["label"], f"{row['vocab_size']:,}", *(each.show(row[each.name]) for each in metrics)]
        for row in tokenizer_rows(experiment)
    ]
    chosen = experiment.recommendation
    return DisplayTable(
        ["Tokenizer", "Size", *(metric.title for metric in metrics)],
        rows,
        marked=experiment.names.index(chosen.name) if chosen else None,
    )


# Whether two texts are comparable


def preparation_gap(first: Corpus | Metadata, second: Corpus) -> str | None:
    """Say how two corpora's preparation differs, or give `None` if it gives the same text.

    A tokenizer's metadata can stand for the corpus that it was trained on.
    """
    if first.domain != second.domain:
        return f"{first.domain} against {second.domain}"
    differing = domain_named(first.domain).differing_options(first.preparation, second.preparation)
    both = (first.preparation, second.preparation)
    gaps = (
        option.effect + (" in only one" if _is_off_in_one(option.keyword, both) else " differently")
        for option in differing
        if option.effect
    )
    return ", ".join(gaps) or None


def _is_off_in_one(keyword: str, preparations: Iterable[Preparation]) -> bool:
    return getattr(Preparation(), keyword) in (getattr(each, keyword) for each in preparations)
