"""An experiment's data, and its presentation as table rows, sentences and plain values.

The files that plot, report and store an experiment all take `ExperimentData`. `Experiment` adds
the methods that call those files, so the two classes are apart to avoid a circle of imports.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.errors import Option, TokenloomError, choose
from tokenloom.experiments.metrics import Measurement, Metric, MetricInput, Settings, metrics_for
from tokenloom.experiments.recommendation import Recommendation
from tokenloom.tokenizer.data import Metadata
from tokenloom.tokenizer.tokenizer import Tokenizer
from tokenloom.views.html import DisplayTable, card, escape_controls

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]
"""One row of a table, by column name."""

RELATIVE_ONLY = (
    "Each tokenizer is set against its own count for the reference. So this shows how evenly it "
    "treats the groups, and not which tokenizer takes the fewest tokens."
)
"""The caveat that goes with every plot of relative tokens."""

_IDENTIFYING_COLUMNS = ("name", "label", "algorithm", "boundaries", "vocab_size")
_ENGLISH = re.compile(r"(en|eng|english)([-_.].*)?", re.IGNORECASE)
_HEADING_WIDTH = 10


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
        return self.settings.model_width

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
    return [
        {column: getattr(each.info, column) for column in _IDENTIFYING_COLUMNS}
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


# Summaries


def summary_values(experiment: ExperimentData) -> dict[str, Any]:
    """Summarize an experiment as plain values, ready for JSON."""
    chosen = experiment.recommendation
    return {
        "name": experiment.name,
        "domain": experiment.domain,
        "unit": experiment.unit,
        "recommended": chosen and chosen.name,
        "reason": chosen and chosen.reason,
        "worst_off": worst_off(experiment),
        "method": experiment.method,
        "settings": asdict(experiment.settings),
        "table": tokenizer_rows(experiment),
        "by_group": group_rows(experiment),
        "notes": list(experiment.notes),
        "failures": dict(experiment.failures),
    }


def summary_text(experiment: ExperimentData) -> str:
    """Summarize an experiment for a terminal: the short table, then the sentences."""
    return "\n\n".join(
        [
            _text_table(_short_table(experiment)),
            *map(escape_controls, _summary_sentences(experiment)),
        ]
    )


def summary_html(experiment: ExperimentData) -> str:
    """Summarize an experiment as a card for a notebook."""
    total = next(iter(experiment.measurements.values())).total
    chosen = experiment.recommendation
    totals = {
        **({"recommended": chosen.name} if chosen else {}),
        "held-out documents": total.documents,
        f"held-out {experiment.unit}s": total.units,
    }
    notes, table = _summary_sentences(experiment), _short_table(experiment)
    return card(experiment.name, totals, kind="Experiment", notes=notes, table=table)


def _summary_sentences(experiment: ExperimentData) -> list[str]:
    """List the text under the short table: recommendation, method, notes and failures."""
    chosen = experiment.recommendation
    sentences = [
        chosen and f"Recommended as a starting point: {chosen.name}. {chosen.reason}",
        worst_off(experiment),
        experiment.method,
        *experiment.notes,
        *(f"{name} failed: {reason}" for name, reason in experiment.failures.items()),
    ]
    return [sentence for sentence in sentences if sentence]


def _short_table(experiment: ExperimentData) -> DisplayTable:
    metrics = [metric for metric in experiment.metrics.values() if metric.in_summary]
    return display_table(experiment, metrics)


def _text_table(table: DisplayTable) -> str:
    """Lay a table out in fixed columns under wrapped headings, with `>` at the marked row."""
    wrapped = [
        textwrap.wrap(title, _HEADING_WIDTH, break_long_words=False)[::-1] for title in table.header
    ]
    heading = [["", *line] for line in zip_longest(*wrapped, fillvalue="")][::-1]
    body = [
        [">" if number == table.marked else "", *(escape_controls(str(cell)) for cell in row)]
        for number, row in enumerate(table.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*heading, *body, strict=True)]
    lines = (
        "  ".join([f"{mark:1} {name:{widths[1]}}", *map(str.rjust, values, widths[2:])])
        for mark, name, *values in heading + body
    )
    return "\n".join(map(str.rstrip, lines))


# Parallel text, and whether two texts are comparable


def is_parallel(held_out: Corpus, source: Corpus) -> bool:
    """Say whether the text held out of `source` is the same content in every group.

    A single document in each group proves nothing, unless `source` is parallel too.
    """
    if len(held_out) == len(held_out.groups) > 1:
        return source.is_parallel and held_out.head(len(held_out))["name"].n_unique() == 1
    return held_out.is_parallel


def reference_for(groups: Collection[str], *, asked: str | None, parallel: bool) -> str | None:
    """Choose the reference group: the one asked for, or else English, or else the first.

    Text that is not parallel has none, and asking for one there is an error.

    >>> reference_for(["de", "eng_Latn"], asked=None, parallel=True)
    'eng_Latn'
    """
    if asked is None:
        english = (group for group in sorted(groups) if _ENGLISH.fullmatch(group))
        return next(english, min(groups)) if parallel else None
    if not parallel:
        raise TokenloomError(
            f'"{asked}" cannot be a reference group, because the held-out text is not parallel. '
            "That takes a table with the same sections in every group, and ",
            Option("group_column"),
            ".",
        )
    return choose({group: group for group in groups}, asked, "group")


def worst_off(experiment: ExperimentData) -> str | None:
    """Say which group of parallel text needs the most tokens, or give `None` on other text.

    The tokens are the recommended tokenizer's, or the first one's if none is recommended.
    """
    reference = experiment.reference_group
    if reference is None:
        return None
    recommendation = experiment.recommendation
    measurement = experiment.measurement(
        recommendation.name if recommendation else experiment.names[0]
    )
    tokens = {group: counts.tokens for group, counts in measurement.groups.items()}
    worst = max(tokens, key=tokens.__getitem__)
    opening = f'With {measurement.info.label}, "{worst}" is worst off'
    if worst == reference or not tokens[reference]:
        return f"{opening}: no other group needs more tokens for the same content."
    ratio = tokens[worst] / tokens[reference]
    return (
        f'{opening}: it needs {ratio:.2f} times the tokens of "{reference}" for the same content.'
    )


def preparation_gap(first: Corpus | Metadata, second: Corpus) -> str | None:
    """Say how two corpora's preparation differs, or give `None` if it gives the same text.

    A tokenizer's metadata can stand for the corpus that it was trained on.
    """
    if first.domain != second.domain:
        return f"{first.domain} against {second.domain}"
    differing = domain_named(first.domain).differing_options(first.preparation, second.preparation)
    return ", ".join(f"{option.effect} in only one" for option in differing) or None
