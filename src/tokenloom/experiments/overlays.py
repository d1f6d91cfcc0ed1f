"""Several experiments on one plot, with a warning wherever their figures do not compare."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokenloom.errors import TokenloomError, choose
from tokenloom.experiments import plots, tables
from tokenloom.experiments.experiment import Experiment
from tokenloom.experiments.metrics import Metric, metrics_for
from tokenloom.experiments.notes import preparation_gap

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


@dataclass(frozen=True)
class Overlay:
    experiments: Sequence[Experiment]
    warnings: Sequence[str]

    @property
    def metrics(self) -> dict[str, Metric]:
        first = self.experiments[0]
        measurements = [each for one in self.experiments for each in one.measurements.values()]
        unit = " or ".join(dict.fromkeys(one.unit for one in self.experiments))
        return metrics_for(measurements, first.settings, unit)

    @property
    def table(self) -> pd.DataFrame:
        return tables.frame(
            [
                {"experiment": one.name} | row
                for one in self.experiments
                for row in tables.tokenizer_rows(one)
            ]
        )

    def plot(self, metric: str | None = None) -> Figure:
        """By default tokens, or bytes per token where the held-out texts differ."""
        usual = "bytes_per_token" if self.warnings else "tokens"
        figure = plots.against_size(
            self.experiments, choose(self.metrics, metric or usual, "figure")
        )
        if self.warnings:
            # A figure travels without the page that held the warnings.
            figure.layout.yaxis.title.text += " (on different texts)"
        return figure


def overlay(experiments: Iterable[Experiment]) -> Overlay:
    """Set experiments together, all read with the first one's context length and model width."""
    given = list(experiments)
    if not given:
        raise TokenloomError("There is nothing to overlay. Give at least one experiment.")
    first, *others = given
    alike = [
        one.with_settings(context_length=first.context_length, model_width=first.model_width)
        for one in given
    ]
    return Overlay(alike, [warning for other in others for warning in _warnings(first, other)])


def _warnings(first: Experiment, other: Experiment) -> Iterator[str]:
    both = f'"{first.name}" and "{other.name}"'
    if gap := preparation_gap(
        (first.domain, first.held_out.preparation), (other.domain, other.held_out.preparation)
    ):
        yield f"{both} were prepared differently ({gap}), so their figures cannot be compared."
    elif first.held_out_fingerprint != other.held_out_fingerprint:
        yield (
            f"{both} were measured on different held-out text. Their token counts cannot be "
            "compared, and their other figures only roughly."
        )
