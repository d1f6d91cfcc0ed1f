"""The summary card with which an object draws itself in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import NamedTuple

from tokenloom.views.characters import text_html
from tokenloom.views.markup import standalone


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    marked: int | None = None
    """A row to stand out."""


def card(
    title: str,
    facts: Mapping[str, object],
    *,
    kind: str = "",
    notes: Iterable[str] = (),
    table: Table | None = None,
) -> str:
    """A card that stands alone. All that it is given is shown as text, and numbers are formatted.

    >>> "<dd>12,000</dd>" in card("firmware", {"documents": 12000}, kind="Corpus")
    True
    """
    body = facts_html(facts) + notes_html(notes) + (_table_html(table) if table else "")
    return standalone(card_html(title, body, kind=kind))


def card_html(title: str, body: str, *, kind: str = "") -> str:
    """The frame of a card round `body`, which is HTML."""
    return (
        f'<section class="tl-card"><header><span class="tl-title">{text_html(title)}</span>'
        f'<span class="tl-kind">{text_html(kind)}</span></header>{body}</section>'
    )


def facts_html(facts: Mapping[str, object]) -> str:
    pairs = "".join(
        f"<div><dt>{text_html(label)}</dt><dd>{_value_html(value)}</dd></div>"
        for label, value in facts.items()
    )
    return f'<dl class="tl-facts">{pairs}</dl>' if pairs else ""


def fields_html(fields: Mapping[str, str]) -> str:
    """Like facts, but a line each and in small print, for long values."""
    pairs = "".join(
        f"<dt>{text_html(label)}</dt><dd>{text_html(value)}</dd>" for label, value in fields.items()
    )
    return f'<dl class="tl-fields">{pairs}</dl>'


def notes_html(notes: Iterable[str], *, warning: bool = False) -> str:
    classes = "tl-note tl-warning" if warning else "tl-note"
    return "".join(f'<p class="{classes}">{text_html(note)}</p>' for note in notes)


def _table_html(table: Table) -> str:
    numeric = [
        any(_is_number(row[column]) for row in table.rows) for column in range(len(table.header))
    ]

    def cells(tag: str, values: Sequence[object]) -> str:
        return "".join(
            f'<{tag} class="{"tl-figure" if right else ""}">{_value_html(value)}</{tag}>'
            for value, right in zip(values, numeric, strict=True)
        )

    rows = "".join(
        f'<tr class="{"tl-marked" if number == table.marked else ""}">{cells("td", row)}</tr>'
        for number, row in enumerate(table.rows)
    )
    head = f"<thead><tr>{cells('th', table.header)}</tr></thead>"
    return f'<div class="tl-table"><table>{head}<tbody>{rows}</tbody></table></div>'


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _value_html(value: object) -> str:
    if value is None or value != value:  # Only NaN differs from itself.
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:,.2f}"
    return text_html(str(value))
