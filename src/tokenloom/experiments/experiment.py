"""`Experiment`, the result of a comparison.

The fields are in `results.ExperimentData`. The methods here hand over to the files that plot,
report and store an experiment.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenloom.atomic import AnyPath, new_file
from tokenloom.errors import TokenloomError, Wording, choose, worded
from tokenloom.experiments import plots, storage
from tokenloom.experiments.baselines import baseline_rows
from tokenloom.experiments.differences import WORST_KEPT, Difference, difference, worst_compressed
from tokenloom.experiments.languages import reference_for, worst_off
from tokenloom.experiments.metrics import Settings
from tokenloom.experiments.planned_model import Amount
from tokenloom.experiments.recommendation import rows_by_model, with_recommendation
from tokenloom.experiments.report import report_html
from tokenloom.experiments.results import ExperimentData, as_frame, group_rows, tokenizer_rows
from tokenloom.experiments.summary import summary_html, summary_text, summary_values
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
        """The tokenizer recommended for the planned model. `recommendation.reason` says why.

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
        model_size: Amount | None = None,
        training_bytes: Amount | None = None,
        model_width: int | None = None,
        context_length: int | None = None,
        reference_group: str | None = None,
    ) -> Experiment:
        """Copy the experiment with other settings. Nothing is trained or encoded again.

        A setting that is left out keeps its value. The recommendation follows the planned model.

        Args:
            name: The copy's name.
            model_size: The planned model's parameters without its embeddings, such as "350M".
            training_bytes: The distinct text that it will be trained on, such as "40GB".
            model_width: The width of its embedding. Until one is given, it follows the size.
            context_length: The most tokens that the model sees at once, for `fits_context`.
            reference_group: On parallel text, the group that the others are compared with.
        """
        settings = self.settings.updated(
            context_length=context_length,
            model_size=model_size,
            model_width=model_width,
            training_bytes=training_bytes,
        )
        reference = reference_for(
            self.groups,
            asked=reference_group or self.reference_group,
            parallel=self.reference_group is not None,
        )
        renamed = replace(self, name=name or self.name)
        return with_these_settings(renamed, replace(settings, reference_group=reference))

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
    def sizes_by_model(self) -> pd.DataFrame:
        """The size for each model from 10M to 70B parameters, and for the planned one.

        `limited_by` is "model", "data" or "sizes tried". `embedding_share` is one table's share of
        all the parameters, and `training_tokens` are those of the planned text.
        """
        return as_frame(rows_by_model(self))

    @property
    def against_baselines(self) -> pd.DataFrame:
        """The recommended tokenizer's tokens as a multiple of each baseline's.

        `worst_ratio` is that in `worst_group`, and `level_at` is the smallest size that takes no
        more tokens than the baseline.
        """
        return as_frame(baseline_rows(self))

    @property
    def worst_off(self) -> str | None:
        """A sentence on the group that needs the most tokens, or `None` if not parallel text."""
        return worst_off(self)

    def to_csv(self) -> bytes:
        """Give `table` as CSV in UTF-8, with an apostrophe before any formula-like text.

        Two more columns say which row is `recommended`, and the `context_length` of its metrics.
        """
        table, chosen = self.table, self.recommendation
        is_recommended = table["name"] == (chosen.name if chosen else None)
        return to_csv(table.assign(recommended=is_recommended, context_length=self.context_length))

    def summary(self) -> dict[str, Any]:
        """Give the recommendation, the tables and the notes as plain values, ready for JSON."""
        return summary_values(self)

    def plot(self, metric: str | None = None) -> Figure:
        """Plot a metric against vocabulary size.

        Args:
            metric: The name of one of `metrics`. By default `tokens`.
        """
        return plots.against_size([self], choose(self.metrics, metric or "tokens", "metric"))

    def plot_sizes_by_model(self) -> Figure:
        """Plot the recommended size, and its two bounds, against the size of the model."""
        return plots.by_model(self)

    def plot_learning(self) -> Figure:
        """Plot how the held-out loss fell while each model of `score` was trained."""
        return plots.learning(self)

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
                text, `tokens_per_compressed_byte` on other text in several scripts, and otherwise
                `bytes_per_token`.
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
        return difference(
            self.tokenizer(first), self.tokenizer(second), self.standouts or self.held_out
        )

    def worst_compressed(self, name: str, count: int = 10) -> pd.DataFrame:
        """List the held-out documents with the fewest bytes per token.

        Documents under 100 bytes come last, since a ratio on a few bytes says little.

        Args:
            name: The tokenizer to encode with.
            count: The most documents to list. Those after the first 100 may be from a sample.
        """
        documents = self.standouts or self.held_out
        if count > WORST_KEPT:
            both = replace(documents, shards=(*documents.shards, *self.held_out.shards))
            documents = both.deduplicated()
        return worst_compressed(self.tokenizer(name), documents, count)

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


def with_these_settings(experiment: Experiment, settings: Settings) -> Experiment:
    """Copy an experiment with checked settings. It recommends anew only for another model or text.

    One of format version 1 was judged without a model, and keeps its answer until one is named.
    """
    old, changed = experiment.settings, replace(experiment, settings=settings)
    is_same_plan = (settings.model_size, settings.training_bytes) == (
        old.model_size,
        old.training_bytes,
    )
    is_same_width = settings.model_width == old.model_width
    has_no_model = experiment.corpus_fingerprint is None and not (
        old.model_size or old.training_bytes
    )
    return (
        changed
        if is_same_plan and (is_same_width or has_no_model)
        else with_recommendation(changed)
    )


def load_experiment(folder: AnyPath) -> Experiment:
    """Open a saved experiment. Each tokenizer is read when it is first asked for.

    Args:
        folder: A folder that `Experiment.save` or `tokenloom compare -o` wrote.

    Raises:
        TokenloomError: If the folder holds no experiment, a damaged one, or one from a newer
            version of tokenloom.
    """
    return Experiment(**vars(storage.read_experiment(Path(folder).expanduser())))
