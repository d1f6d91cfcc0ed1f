"""An experiment in brief: for a terminal, for a notebook and for a script."""

from __future__ import annotations

import textwrap
from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from tokenloom.experiments import tables
from tokenloom.views.cards import Table, card
from tokenloom.views.characters import harmless

if TYPE_CHECKING:
    from tokenloom.experiments.experiment import Experiment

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


def as_values(experiment: Experiment) -> dict[str, Any]:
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
        "table": tables.tokenizer_rows(experiment),
        "by_group": tables.group_rows(experiment),
        "notes": list(experiment.notes),
        "failures": dict(experiment.failures),
    }


def as_text(experiment: Experiment) -> str:
    return "\n\n".join([_columns(_brief(experiment)), *map(harmless, _sentences(experiment))])


def as_html(experiment: Experiment) -> str:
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


def _brief(experiment: Experiment) -> Table:
    metrics = [metric for name, metric in experiment.metrics.items() if name in _BRIEF]
    return tables.for_reading(experiment, metrics)


def _columns(table: Table) -> str:
    """The table in fixed columns under wrapped headings, with an arrow at the marked row."""
    wrapped = [
        textwrap.wrap(title, _HEADING_WIDTH, break_long_words=False)[::-1] for title in table.header
    ]
    heading = [["", *line] for line in zip_longest(*wrapped, fillvalue="")][::-1]
    body = [
        [">" if number == table.marked else "", *(harmless(str(cell)) for cell in row)]
        for number, row in enumerate(table.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*heading, *body, strict=True)]
    lines = (
        "  ".join([f"{mark:1} {name:{widths[1]}}", *map(str.rjust, figures, widths[2:])])
        for mark, name, *figures in heading + body
    )
    return "\n".join(map(str.rstrip, lines))
