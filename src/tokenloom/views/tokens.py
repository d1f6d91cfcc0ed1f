"""Tokens as HTML: a panel for each tokenizer, with its counts, its text and its ids."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

import regex

from tokenloom.views.cards import card_html, facts_html, notes_html
from tokenloom.views.characters import text_html
from tokenloom.views.markup import escape

# As boxes of their own, tokens would lose their right-to-left order and their joined letters.
_FLOWING = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}\p{Mongolian}]")


class Chip(NamedTuple):
    """A stretch of text that is drawn as one, and the tokens that spell it."""

    text: str
    ids: Sequence[int]
    fault: Literal["unknown", "lost"] | None = None
    tone: str = ""
    """Its classes in `tokens.css`."""
    place: tuple[int, int] = (0, 0)
    """Where it starts and ends in the text that all the panels share."""
    hint: str = ""


@dataclass(frozen=True)
class Panel:
    """What one tokenizer made of one page of text."""

    title: str
    subtitle: str
    counts: Mapping[str, object]
    chips: Sequence[Chip]
    line_ends: Sequence[int]
    """The offset after each line of the chips' text, the last one too."""
    first_line: int | None = None
    """For code, whose lines are numbered and show their cost: the first one's, from 0."""
    unread: Mapping[int, str] = field(default_factory=dict)
    roles: Sequence[tuple[int, int, str]] = ()
    legend: Mapping[str, str] = field(default_factory=dict)
    """The meaning of each tone or role."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    whitespace: bool = False


class _Part(NamedTuple):
    """As much of a chip as lies on one line."""

    number: int
    start: int
    end: int
    is_first: bool
    is_last: bool


def panel_html(panel: Panel) -> str:
    body = (
        facts_html(panel.counts)
        + notes_html(panel.warnings, warning=True)
        + _text_html(panel)
        + _legend_html(panel.legend)
        + notes_html(panel.notes)
        + _ids_html(panel.chips)
    )
    return f'<div class="tl-panel">{card_html(panel.title, body, kind=panel.subtitle)}</div>'


def _lines(panel: Panel) -> list[list[_Part]]:
    lines: list[list[_Part]] = [[] for _ in panel.line_ends]
    line = start = 0
    for number, end in enumerate(accumulate(len(chip.text) for chip in panel.chips)):
        is_first = True
        while is_first or start < end:
            if start >= panel.line_ends[line] and line + 1 < len(lines):
                line += 1
            stop = min(end, panel.line_ends[line])
            lines[line].append(_Part(number, start, stop, is_first, stop == end))
            start, is_first = stop, False
    return lines


def _text_html(panel: Panel) -> str:
    if not panel.chips:
        return '<p class="tl-empty">There is no text to split yet.</p>'
    text = "".join(chip.text for chip in panel.chips)
    rows = []
    for number, parts in enumerate(_lines(panel), panel.first_line or 0):
        chips = "".join(_part_html(panel, part, text) for part in parts)
        margins = remark = ""
        if panel.first_line is not None:
            cost = sum(len(panel.chips[part.number].ids) for part in parts if part.is_first)
            margins = f' data-line="{number + 1}" data-cost="{cost}"'
        if reason := panel.unread.get(number):
            margins += " data-unread"
            remark = f'<span class="tl-unread">Kept as typed: {text_html(reason)}</span>'
        flowing = _FLOWING.search(text[parts[0].start : parts[-1].end])
        classes = "tl-line tl-flowing" if flowing else "tl-line"
        rows.append(f'<div class="{classes}"{margins}><div>{chips}</div>{remark}</div>')
    return (
        '<div class="tl-text" tabindex="0" role="group" '
        f'aria-label="Tokens. The arrow keys move between them.">{"".join(rows)}</div>'
    )


def _part_html(panel: Panel, part: _Part, text: str) -> str:
    chip = panel.chips[part.number]
    # A token of line ends alone would have no width without its sign.
    whitespace = panel.whitespace or not text[part.start : part.end].strip("\r\n")
    inside = ""
    for start, end, role in _stretches(panel.roles, part.start, part.end):
        stretch = text_html(text[start:end], whitespace=whitespace)
        inside += f'<span class="tl-{role}">{stretch}</span>' if role else stretch
    badge = chip.fault or (len(chip.ids) if len(chip.ids) > 1 else None)
    if badge and inside:
        inside = f"<span>{inside}</span>"  # One box, so that a line end leaves the badge beside it.
    return (
        f'<span class="tl-chip {f"tl-{chip.fault}" if chip.fault else chip.tone}" '
        f'data-chip="{part.number}" data-place="{chip.place[0]} {chip.place[1]}" '
        + (f'data-badge="{badge}" ' if badge and part.is_last else "")
        + f'title="{escape(chip.hint)}">{inside}</span>'
    )


def _stretches(
    roles: Sequence[tuple[int, int, str]], start: int, end: int
) -> Iterator[tuple[int, int, str]]:
    """Cut from `start` to `end` wherever the role changes. Between roles, it is empty."""
    for index in range(bisect_right(roles, start, key=lambda role: role[1]), len(roles)):
        role_start, role_end, role = roles[index]
        if role_start >= end:
            break
        yield start, max(start, role_start), ""
        yield max(start, role_start), min(end, role_end), role
        start = min(end, role_end)
    yield start, end, ""


def _legend_html(legend: Mapping[str, str]) -> str:
    keys = "".join(f'<span class="{tone}">{escape(label)}</span>' for tone, label in legend.items())
    return f'<div class="tl-legend">{keys}</div>' if keys else ""


def _ids_html(chips: Sequence[Chip]) -> str:
    ids = ", ".join(
        f'<span class="tl-id" data-chip="{number}">{token}</span>'
        for number, chip in enumerate(chips)
        for token in chip.ids
    )
    if not ids:
        return ""
    return f'<div class="tl-ids" tabindex="0" role="group" aria-label="Ids">{ids}</div>'
