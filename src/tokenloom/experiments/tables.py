"""An experiment's figures as rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tokenloom.experiments.metrics import Evidence, Metric
from tokenloom.views.cards import Table

if TYPE_CHECKING:
    import pandas as pd

    from tokenloom.experiments.experiment import Experiment

Row = dict[str, Any]

_IDENTIFYING = ("name", "label", "algorithm", "boundaries", "vocab_size")


def tokenizer_rows(experiment: Experiment) -> list[Row]:
    metrics = experiment.metrics.values()
    return [
        {column: getattr(each.identity, column) for column in _IDENTIFYING}
        | _values(metrics, Evidence(each, each.total, experiment.settings))
        for each in experiment.measurements.values()
    ]


def group_rows(experiment: Experiment) -> list[Row]:
    metrics = [metric for metric in experiment.metrics.values() if metric.per_group]
    return [
        {"name": name, "group": group, "documents": tally.documents, "bytes": tally.bytes}
        | _values(metrics, Evidence(each, tally, experiment.settings))
        for name, each in experiment.measurements.items()
        for group, tally in each.groups.items()
    ]


def _values(metrics: Iterable[Metric], evidence: Evidence) -> Row:
    return {metric.name: metric.value(evidence) for metric in metrics}


def frame(rows: Sequence[Row]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)


def for_reading(experiment: Experiment, metrics: Sequence[Metric]) -> Table:
    """Titles and formatted values, with the recommended tokenizer marked."""
    rows = [
        [row["label"], f"{row['vocab_size']:,}", *(each.show(row[each.name]) for each in metrics)]
        for row in tokenizer_rows(experiment)
    ]
    chosen = experiment.recommendation
    return Table(
        ["Tokenizer", "Size", *(metric.title for metric in metrics)],
        rows,
        marked=experiment.names.index(chosen.name) if chosen else None,
    )
