"""`overlay`: several experiments in one table and on the same axes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tokenloom.errors import TokenloomError, choose
from tokenloom.experiments import plots
from tokenloom.experiments.experiment import Experiment, with_these_settings
from tokenloom.experiments.languages import reference_for
from tokenloom.experiments.metrics import METRICS, Metric
from tokenloom.experiments.results import as_frame, preparation_gap, tokenizer_rows
from tokenloom.experiments.summary import text_table
from tokenloom.views.html import DisplayTable, card, escape_controls

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


COMPARABLE = ("tokens_per_unit", "fits_context")
"""The metrics that mean the same under every preparation."""


@dataclass(frozen=True)
class Overlay:
    """Several experiments in one table and on the same axes. Get one from `overlay`."""

    experiments: Sequence[Experiment]
    warnings: Sequence[str]
    """A sentence for each way in which an experiment cannot be compared with the first."""

    @property
    def usual_metric(self) -> str:
        """The name of the metric that compares these experiments most fairly."""
        first, *others = self.experiments
        if all(one.held_out_fingerprint == first.held_out_fingerprint for one in others):
            return "tokens"
        is_reprepared = any(preparation_gap(first.held_out, one.held_out) for one in others)
        is_one_domain = all(one.domain == first.domain for one in others)
        return "tokens_per_unit" if is_reprepared and is_one_domain else "bytes_per_token"

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics that apply to at least one of the experiments, by name."""
        found = {name: metric for one in self.experiments for name, metric in one.metrics.items()}
        unit = " or ".join(dict.fromkeys(one.unit for one in self.experiments))
        fields = {"unit": unit, "context_length": self.experiments[0].context_length}
        return {name: each.titled(**fields) for name, each in METRICS.items() if name in found}

    @property
    def table(self) -> pd.DataFrame:
        """The metrics, with a row for each tokenizer of each experiment."""
        return as_frame(
            [
                {"experiment": one.name} | row
                for one in self.experiments
                for row in tokenizer_rows(one)
            ]
        )

    def plot(self, metric: str | None = None) -> Figure:
        """Plot a metric against vocabulary size, for every experiment.

        Args:
            metric: The name of one of `metrics`. By default `tokens`; if the held-out texts differ
                `bytes_per_token`, or `tokens_per_unit` if they were prepared differently.
        """
        chosen = choose(self.metrics, metric or self.usual_metric, "metric")
        figure = plots.against_size(self.experiments, chosen)
        first, *others = self.experiments
        if not all(_has_the_same_documents(first, one) for one in others):
            # The plot may be shared without the warnings, so it carries one itself.
            figure.layout.yaxis.title.text += " (on different texts)"
        return figure

    def side_by_side(self) -> DisplayTable:
        """Tabulate each tokenizer in each experiment, by the metrics that always compare."""
        metrics = [self.metrics[name] for name in COMPARABLE if name in self.metrics]
        rows = [
            [
                row["label"],
                row["experiment"],
                *(metric.show(row[metric.name]) for metric in metrics),
            ]
            for row in self.table.sort_values("vocab_size", kind="stable").to_dict("records")
        ]
        return DisplayTable(["Tokenizer", "Experiment", *(each.title for each in metrics)], rows)

    def __str__(self) -> str:
        return "\n".join([text_table(self.side_by_side()), *map(escape_controls, self.warnings)])

    def _repr_html_(self) -> str:
        return card("Overlay", {}, notes=self.warnings, table=self.side_by_side())


def overlay(experiments: Iterable[Experiment]) -> Overlay:
    """Put experiments together, to show them in one table and on the same axes.

    Args:
        experiments: One or more experiments. All take the first one's planned model and context
            length, and those on parallel text take one reference group.

    Returns:
        The overlay, whose `warnings` say if the held-out texts or their preparation differ.
    """
    originals = list(experiments)
    if not originals:
        raise TokenloomError("There is nothing to overlay. Give at least one experiment.")
    first, *others = originals
    reference = _common_reference(originals)
    warnings = list(dict.fromkeys(each for other in others for each in _warnings(first, other)))
    alike = []
    for one in originals:
        is_relative = one.reference_group is not None and reference in one.groups
        if one.reference_group and not is_relative:
            warnings.append(f'"{one.name}" has no group "{reference}", and so no relative tokens.')
        settings = replace(
            first.settings,
            training_bytes=one.settings.training_bytes,
            reference_group=reference if is_relative else None,
        )
        alike.append(with_these_settings(one, settings))
    if len({one.budget for one in originals if one.budget}) > 1:
        warnings.append("The scores come from different budgets, so they cannot be compared.")
    return Overlay(alike, warnings)


def _common_reference(experiments: Sequence[Experiment]) -> str | None:
    """Choose the first experiment's reference group, unless only another is in all of them."""
    parallel = [one for one in experiments if one.reference_group is not None]
    if not parallel:
        return None
    common = set.intersection(*(set(one.groups) for one in parallel))
    if parallel[0].reference_group in common or not common:
        return parallel[0].reference_group
    return reference_for(common, asked=None, parallel=True)


def _warnings(first: Experiment, other: Experiment) -> Iterator[str]:
    """Yield a warning if two experiments were not measured on the same text."""
    both = f'"{first.name}" and "{other.name}"'
    gap = preparation_gap(first.held_out, other.held_out)
    if gap and _has_the_same_documents(first, other):
        yield (
            f"The same documents were held out under each preparation, so tokens per {first.unit} "
            "and the share that fits the context compare. Loss and bytes per token do not: each "
            "preparation leaves other information in the text."
        )
    elif gap:
        yield (
            f"{both} were prepared differently ({gap}) and measured on different documents, so "
            "their metrics cannot be compared, and their loss least of all."
        )
    elif first.held_out_fingerprint != other.held_out_fingerprint:
        yield (
            f"{both} were measured on different held-out text. Their token counts cannot be "
            "compared, and their other metrics only roughly."
        )


def _has_the_same_documents(first: Experiment, other: Experiment) -> bool:
    """Say whether two experiments held out the same documents, however they were prepared."""
    if not preparation_gap(first.held_out, other.held_out):
        return first.held_out_fingerprint == other.held_out_fingerprint

    def census(experiment: Experiment) -> dict[str, tuple[int, int]]:
        groups = experiment.measurement(experiment.names[0]).groups
        return {name: (counts.documents, counts.units) for name, counts in groups.items()}

    return first.domain == other.domain and census(first) == census(other)
