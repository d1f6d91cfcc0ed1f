"""The result of a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenloom.atomic import AnyPath, new_file
from tokenloom.errors import TokenloomError, Wording, choose, worded
from tokenloom.experiments import plots, storage
from tokenloom.experiments.metrics import Metric, Settings, metrics_for
from tokenloom.experiments.report import report_html
from tokenloom.experiments.results import (
    ExperimentData,
    as_frame,
    group_rows,
    preparation_gap,
    reference_for,
    summary_html,
    summary_text,
    summary_values,
    tokenizer_rows,
    worst_off,
)
from tokenloom.experiments.vocabulary import Difference, difference, worst_compressed
from tokenloom.tokenizer import Tokenizer
from tokenloom.views.text import to_csv

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Experiment(ExperimentData):
    """Tokenizers and their metrics on the same held-out text. Get one from `compare`."""

    @property
    def recommended(self) -> Tokenizer:
        """A starting point. `recommendation.reason` says why."""
        if self.recommendation is None:
            raise TokenloomError(
                "This experiment trained nothing, so it recommends no size. "
                f"Choose one of its tokenizers by name: {', '.join(self.names)}."
            )
        return self.tokenizer(self.recommendation.name)

    def with_settings(
        self,
        *,
        name: str | None = None,
        context_length: int | None = None,
        model_width: int | None = None,
        reference_group: str | None = None,
    ) -> Experiment:
        """The same measurements, read for another model. Nothing is encoded again."""
        settings = Settings(
            self.context_length if context_length is None else context_length,
            self.model_width if model_width is None else model_width,
            reference_for(
                self.groups,
                asked=reference_group or self.reference_group,
                parallel=self.reference_group is not None,
            ),
        )
        return replace(self, name=name or self.name, settings=settings)

    def worded(self, wording: Wording) -> Experiment:
        """Give a copy whose `failures` name options as one interface does."""
        failures = {name: worded(reason, wording) for name, reason in self.failures.items()}
        return replace(self, failures=failures)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each tokenizer."""
        return as_frame(tokenizer_rows(self))

    @property
    def by_group(self) -> pd.DataFrame:
        """A row for each tokenizer and group, such as a binary or a language."""
        return as_frame(group_rows(self))

    @property
    def worst_off(self) -> str | None:
        """On parallel text, a sentence on the group that pays most."""
        return worst_off(self)

    def to_csv(self) -> bytes:
        return to_csv(self.table)

    def summary(self) -> dict[str, Any]:
        """The result as plain values, ready for JSON."""
        return summary_values(self)

    def plot(self, metric: str | None = None) -> Figure:
        """A figure against vocabulary size: by default the number of tokens."""
        return plots.against_size([self], choose(self.metrics, metric or "tokens", "metric"))

    def plot_lengths(self, names: Sequence[str] | None = None) -> Figure:
        """The share of documents that fit in each number of tokens."""
        return plots.lengths(self, names)

    def plot_groups(self, metric: str | None = None, names: Sequence[str] | None = None) -> Figure:
        """A figure for each group: on parallel text, by default, tokens against the reference."""
        return plots.groups(self, metric, names)

    def difference(self, first: str, second: str) -> Difference:
        """The tokens that two tokenizers share, and the documents on which they differ most."""
        return difference(self.tokenizer(first), self.tokenizer(second), self.held_out)

    def worst_compressed(self, name: str, count: int = 10) -> pd.DataFrame:
        return worst_compressed(self.tokenizer(name), self.held_out, count)

    def report_html(self, examples: Iterable[str] = ()) -> str:
        return report_html(self, [examples] if isinstance(examples, str) else list(examples))

    def report(
        self, path: AnyPath, *, examples: Iterable[str] = (), overwrite: bool = False
    ) -> Path:
        """Write one HTML file that opens offline. Its only documents are the `examples`."""
        with new_file(path, overwrite=overwrite) as draft:
            draft.write_text(self.report_html(examples), encoding="utf-8")
        return Path(path).expanduser()

    def save(self, folder: AnyPath, *, overwrite: bool = False) -> Path:
        """Write a folder for `load_experiment`. It holds documents: to share, use `report`."""
        storage.write_experiment(self, folder, overwrite=overwrite)
        return Path(folder).expanduser()

    def __str__(self) -> str:
        return summary_text(self)

    def __repr__(self) -> str:
        return f"<Experiment {self.name!r}: {', '.join(self.names)}>"

    def _repr_html_(self) -> str:
        return summary_html(self)


def load_experiment(folder: AnyPath) -> Experiment:
    """Open what `Experiment.save` wrote. Each tokenizer is read when it is first asked for."""
    return Experiment(**vars(storage.read_experiment(Path(folder).expanduser())))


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
        return as_frame(
            [
                {"experiment": one.name} | row
                for one in self.experiments
                for row in tokenizer_rows(one)
            ]
        )

    def plot(self, metric: str | None = None) -> Figure:
        """By default tokens, or bytes per token where the held-out texts differ."""
        usual = "bytes_per_token" if self.warnings else "tokens"
        figure = plots.against_size(
            self.experiments, choose(self.metrics, metric or usual, "metric")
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
    if gap := preparation_gap(first.held_out, other.held_out):
        yield f"{both} were prepared differently ({gap}), so their figures cannot be compared."
    elif first.held_out_fingerprint != other.held_out_fingerprint:
        yield (
            f"{both} were measured on different held-out text. Their token counts cannot be "
            "compared, and their other figures only roughly."
        )
