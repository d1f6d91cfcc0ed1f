"""`Experiment`, the result of a comparison, and `Overlay`, which shows several together.

The fields are in `results.ExperimentData`. The methods here hand over to the files that plot,
report and store an experiment.
"""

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
        """The tokenizer recommended as a starting point. `recommendation.reason` says why.

        Raises:
            TokenloomError: If the experiment measured only baselines.
        """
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
        """Copy the experiment with other settings. Nothing is trained or encoded again.

        A setting that is left out keeps its value.

        Args:
            name: The copy's name.
            context_length: The most tokens that the model sees at once, for `fits_context`.
            model_width: The width of the model's embedding, for `embedding_parameters`.
            reference_group: On parallel text, the group that the others are compared with.
        """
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
        """Copy the experiment, with the options in its `failures` worded for one interface.

        Args:
            wording: `as_keyword`, `as_flag` or `as_control`, from `tokenloom.errors`.
        """
        failures = {name: worded(reason, wording) for name, reason in self.failures.items()}
        return replace(self, failures=failures)

    @property
    def table(self) -> pd.DataFrame:
        """The metrics, with a row for each tokenizer."""
        return as_frame(tokenizer_rows(self))

    @property
    def by_group(self) -> pd.DataFrame:
        """The metrics, with a row for each tokenizer and group, such as a binary or a language."""
        return as_frame(group_rows(self))

    @property
    def worst_off(self) -> str | None:
        """A sentence on the group that needs the most tokens, or `None` if not parallel text."""
        return worst_off(self)

    def to_csv(self) -> bytes:
        """Give `table` as CSV in UTF-8, with an apostrophe before any formula-like text."""
        return to_csv(self.table)

    def summary(self) -> dict[str, Any]:
        """Give the recommendation, the tables and the notes as plain values, ready for JSON."""
        return summary_values(self)

    def plot(self, metric: str | None = None) -> Figure:
        """Plot a metric against vocabulary size.

        Args:
            metric: The name of one of `metrics`. By default `tokens`.
        """
        return plots.against_size([self], choose(self.metrics, metric or "tokens", "metric"))

    def plot_lengths(self, names: Sequence[str] | None = None) -> Figure:
        """Plot the share of held-out documents that fit in each number of tokens.

        Args:
            names: The tokenizers to draw. By default each family's size nearest to the recommended
                one, and the first family's smallest and largest.
        """
        return plots.lengths(self, names)

    def plot_groups(self, metric: str | None = None, names: Sequence[str] | None = None) -> Figure:
        """Plot a metric for each group, such as a binary or a language.

        Args:
            metric: The name of a metric in `by_group`. By default `relative_tokens` on parallel
                text, and otherwise `bytes_per_token`.
            names: The tokenizers to draw. By default each family's size nearest to the recommended
                one.
        """
        return plots.groups(self, metric, names)

    def difference(self, first: str, second: str) -> Difference:
        """Find the tokens that two tokenizers share, and the documents on which they differ most.

        Args:
            first: The name of one tokenizer of this experiment.
            second: The name of the other.
        """
        return difference(self.tokenizer(first), self.tokenizer(second), self.held_out)

    def worst_compressed(self, name: str, count: int = 10) -> pd.DataFrame:
        """List the documents of the held-out sample with the fewest bytes per token.

        Documents under 100 bytes come last, since a ratio on a few bytes says little.

        Args:
            name: The tokenizer to encode with.
            count: The most documents to list.
        """
        return worst_compressed(self.tokenizer(name), self.held_out, count)

    def report_html(self, examples: Iterable[str] = ()) -> str:
        """Give the HTML that `report` writes.

        Args:
            examples: Texts to show split into tokens. The report holds no other documents.
        """
        return report_html(self, [examples] if isinstance(examples, str) else list(examples))

    def report(
        self, path: AnyPath, *, examples: Iterable[str] = (), overwrite: bool = False
    ) -> Path:
        """Write the recommendation, plots, table and method as one HTML file that opens offline.

        Args:
            path: The file to write.
            examples: Texts to show split into tokens. The report holds no other documents.
            overwrite: Whether to replace an existing file.

        Returns:
            The file's path.
        """
        with new_file(path, overwrite=overwrite) as draft:
            draft.write_text(self.report_html(examples), encoding="utf-8")
        return Path(path).expanduser()

    def save(self, folder: AnyPath, *, overwrite: bool = False) -> Path:
        """Write a folder that `load_experiment` opens.

        The folder holds a sample of the held-out documents. To share only results, use `report`.

        Args:
            folder: The folder to write.
            overwrite: Whether to replace what is already there.

        Returns:
            The folder's path.
        """
        storage.write_experiment(self, folder, overwrite=overwrite)
        return Path(folder).expanduser()

    def __str__(self) -> str:
        return summary_text(self)

    def __repr__(self) -> str:
        return f"<Experiment {self.name!r}: {', '.join(self.names)}>"

    def _repr_html_(self) -> str:
        return summary_html(self)


@dataclass(frozen=True)
class Overlay:
    """Several experiments in one table and on the same axes. Get one from `overlay`."""

    experiments: Sequence[Experiment]
    warnings: Sequence[str]
    """A sentence for each experiment whose held-out text differs from the first one's."""

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics that apply to at least one of the experiments, by name."""
        first = self.experiments[0]
        measurements = [each for one in self.experiments for each in one.measurements.values()]
        unit = " or ".join(dict.fromkeys(one.unit for one in self.experiments))
        return metrics_for(measurements, first.settings, unit)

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
            metric: The name of one of `metrics`. By default `tokens`, or `bytes_per_token` if the
                held-out texts differ.
        """
        default = "bytes_per_token" if self.warnings else "tokens"
        figure = plots.against_size(
            self.experiments, choose(self.metrics, metric or default, "metric")
        )
        if self.warnings:
            # The plot may be shared without the warnings, so it carries one itself.
            figure.layout.yaxis.title.text += " (on different texts)"
        return figure


def load_experiment(folder: AnyPath) -> Experiment:
    """Open a saved experiment. Each tokenizer is read when it is first asked for.

    Args:
        folder: A folder that `Experiment.save` or `tokenloom compare -o` wrote.

    Raises:
        TokenloomError: If the folder holds no experiment, a damaged one, or one from a newer
            version of tokenloom.
    """
    return Experiment(**vars(storage.read_experiment(Path(folder).expanduser())))


def overlay(experiments: Iterable[Experiment]) -> Overlay:
    """Put experiments together, to show them in one table and on the same axes.

    Args:
        experiments: One or more experiments. All take the first one's context length and model
            width.

    Returns:
        The overlay, whose `warnings` say if the held-out texts or their preparation differ.
    """
    originals = list(experiments)
    if not originals:
        raise TokenloomError("There is nothing to overlay. Give at least one experiment.")
    first, *others = originals
    with_same_settings = [
        one.with_settings(context_length=first.context_length, model_width=first.model_width)
        for one in originals
    ]
    return Overlay(
        with_same_settings, [warning for other in others for warning in _warnings(first, other)]
    )


def _warnings(first: Experiment, other: Experiment) -> Iterator[str]:
    """Yield a warning if two experiments were not measured on the same text."""
    both = f'"{first.name}" and "{other.name}"'
    if gap := preparation_gap(first.held_out, other.held_out):
        yield f"{both} were prepared differently ({gap}), so their metrics cannot be compared."
    elif first.held_out_fingerprint != other.held_out_fingerprint:
        yield (
            f"{both} were measured on different held-out text. Their token counts cannot be "
            "compared, and their other metrics only roughly."
        )
