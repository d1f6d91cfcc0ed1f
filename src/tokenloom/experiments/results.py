"""An experiment's figures as rows."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from tokenloom.corpus import Corpus
from tokenloom.domains.domain import Preparation
from tokenloom.errors import TokenloomError, choose
from tokenloom.experiments.metrics import Metric, MetricInput
from tokenloom.views.html import DisplayTable, card, escape_controls

if TYPE_CHECKING:
    import pandas as pd

    from tokenloom.experiments.experiment import Experiment


Record = dict[str, Any]

_IDENTIFYING = ("name", "label", "algorithm", "boundaries", "vocab_size")


def tokenizer_rows(experiment: Experiment) -> list[Record]:
    metrics = experiment.metrics.values()
    return [
        {column: getattr(each.identity, column) for column in _IDENTIFYING}
        | _values(metrics, MetricInput(each, each.total, experiment.settings))
        for each in experiment.measurements.values()
    ]


def group_rows(experiment: Experiment) -> list[Record]:
    metrics = [metric for metric in experiment.metrics.values() if metric.per_group]
    return [
        {"name": name, "group": group, "documents": tally.documents, "bytes": tally.bytes}
        | _values(metrics, MetricInput(each, tally, experiment.settings))
        for name, each in experiment.measurements.items()
        for group, tally in each.groups.items()
    ]


def _values(metrics: Iterable[Metric], evidence: MetricInput) -> Record:
    return {metric.name: metric.value(evidence) for metric in metrics}


def as_frame(rows: Sequence[Record]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)


def display_table(experiment: Experiment, metrics: Sequence[Metric]) -> DisplayTable:
    """Titles and formatted values, with the recommended tokenizer marked."""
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


RELATIVE_ONLY = (
    "Each tokenizer is set against its own count for the reference. So this shows how evenly it "
    "treats the groups, and not which tokenizer takes the fewest tokens."
)

_ENGLISH = re.compile(r"(en|eng|english)([-_.].*)?", re.IGNORECASE)


def is_parallel(held_out: Corpus, source: Corpus) -> bool:
    """A single document in each group proves nothing, unless it is from a parallel `source`."""
    if len(held_out) == len(held_out.groups) > 1:
        return source.is_parallel and held_out.head(len(held_out))["name"].n_unique() == 1
    return held_out.is_parallel


def reference_for(groups: Collection[str], *, asked: str | None, parallel: bool) -> str | None:
    """The group that others are set against: the one asked for, or English, or the first.

    >>> reference_for(["de", "eng_Latn"], asked=None, parallel=True)
    'eng_Latn'
    """
    if asked is None:
        english = (group for group in sorted(groups) if _ENGLISH.fullmatch(group))
        return next(english, min(groups)) if parallel else None
    if not parallel:
        raise TokenloomError(
            f'"{asked}" cannot be a reference group, because the held-out text is not parallel. '
            "That takes a table with the same sections in every group, and --group-column."
        )
    return choose({group: group for group in groups}, asked, "group")


def worst_off(experiment: Experiment) -> str | None:
    reference = experiment.reference_group
    if reference is None:
        return None
    recommendation = experiment.recommendation
    leading = experiment.measurement(recommendation.name if recommendation else experiment.names[0])
    tokens = {group: tally.tokens for group, tally in leading.groups.items()}
    worst = max(tokens, key=tokens.__getitem__)
    opening = f'With {leading.identity.label}, "{worst}" is worst off'
    if worst == reference or not tokens[reference]:
        return f"{opening}: no other group needs more tokens for the same content."
    ratio = tokens[worst] / tokens[reference]
    return (
        f'{opening}: it needs {ratio:.2f} times the tokens of "{reference}" for the same content.'
    )


_BRIEF = (
    "tokens",
    "relative_tokens",
    "bytes_per_token",
    "tokens_per_unit",
    "well_trained",
    "fits_context",
    "round_trip",
    "unknown_rate",
)
_HEADING_WIDTH = 10


def summary_values(experiment: Experiment) -> dict[str, Any]:
    chosen = experiment.recommendation
    return {
        "name": experiment.name,
        "domain": experiment.domain,
        "unit": experiment.unit,
        "recommended": chosen and chosen.name,
        "reason": chosen and chosen.reason,
        "worst_off": experiment.worst_off,
        "method": experiment.method,
        "settings": asdict(experiment.settings),
        "table": tokenizer_rows(experiment),
        "by_group": group_rows(experiment),
        "notes": list(experiment.notes),
        "failures": dict(experiment.failures),
    }


def summary_text(experiment: Experiment) -> str:
    return "\n\n".join(
        [_columns(_brief(experiment)), *map(escape_controls, _sentences(experiment))]
    )


def summary_html(experiment: Experiment) -> str:
    total = next(iter(experiment.measurements.values())).total
    chosen = experiment.recommendation
    facts = {
        **({"recommended": chosen.name} if chosen else {}),
        "held-out documents": total.documents,
        f"held-out {experiment.unit}s": total.units,
    }
    notes, table = _sentences(experiment), _brief(experiment)
    return card(experiment.name, facts, kind="Experiment", notes=notes, table=table)


def _sentences(experiment: Experiment) -> list[str]:
    chosen = experiment.recommendation
    sentences = [
        chosen and f"Recommended as a starting point: {chosen.name}. {chosen.reason}",
        experiment.worst_off,
        experiment.method,
        *experiment.notes,
        *(f"{name} failed: {reason}" for name, reason in experiment.failures.items()),
    ]
    return [sentence for sentence in sentences if sentence]


def _brief(experiment: Experiment) -> DisplayTable:
    metrics = [metric for name, metric in experiment.metrics.items() if name in _BRIEF]
    return display_table(experiment, metrics)


def _columns(table: DisplayTable) -> str:
    """The table in fixed columns under wrapped headings, with an arrow at the marked row."""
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
        "  ".join([f"{mark:1} {name:{widths[1]}}", *map(str.rjust, figures, widths[2:])])
        for mark, name, *figures in heading + body
    )
    return "\n".join(map(str.rstrip, lines))


def preparation_gap(first: tuple[str, Preparation], second: tuple[str, Preparation]) -> str | None:
    """How two (domain, preparation) pairs give different text for the same input, if they do."""
    if first[0] != second[0]:
        return f"{first[0]} against {second[0]}"
    if first[1].mask_addresses != second[1].mask_addresses:
        return "addresses are masked in only one"
    return None
