"""Drawing a split text: as an HTML panel with its counts, tokens and ids, or for a terminal."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, cycle, pairwise
from operator import itemgetter
from typing import Literal, NamedTuple

import regex

from tokenloom.views.html import (
    card_html,
    escape,
    escape_controls,
    notes_html,
    text_html,
    totals_html,
)

# Lines in these scripts are drawn as flowing text. As separate boxes, their tokens would lose
# their right-to-left order and their joined letters.
_FLOWING = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}\p{Mongolian}]")
_IDS_IN_A_RUN = 120
"""Ids are drawn in blocks of this many, so a browser can skip the blocks that are out of sight."""
_END = itemgetter(1)

# Black on pale backgrounds of the 256-colour palette reads on light and dark terminals alike.
_TONES = [f"\x1b[38;5;16;48;5;{background}m" for background in (153, 223, 158, 225, 229)]
_FAULT = "\x1b[38;5;231;48;5;160m"
_RESET = "\x1b[0m"
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")

_stretch_html = lru_cache(maxsize=1 << 14)(text_html)


class Chip(NamedTuple):
    """A stretch of text that is drawn as one coloured box, and the ids of its tokens."""

    text: str
    ids: Sequence[int]
    fault: Literal["unknown", "lost"] | None = None
    dropped: str = ""
    """The characters of `text` that its tokens have lost, if they hold the others."""
    tone: str = ""
    """The chip's classes in `tokens.css`."""
    place: tuple[int, int] = (0, 0)
    """Where the chip starts and ends in the text that all the panels share."""


@dataclass(frozen=True)
class Panel:
    """One page of text as one tokenizer split it, with all that is needed to draw it."""

    title: str
    subtitle: str
    counts: Mapping[str, object]
    chips: Sequence[Chip]
    line_ends: Sequence[int]
    """The offset after each line of the chips' text, including the last line."""
    first_line: int | None = None
    """The first line's number, from 0, for code. Its lines show their number and token count."""
    unread: Mapping[int, str] = field(default_factory=dict)
    """The reason for each line that could not be prepared, by line number."""
    roles: Sequence[tuple[int, int, str]] = ()
    """The start, end and name of each stretch with a role, such as a register, in order."""
    labels: Sequence[tuple[int, int, str]] = ()
    """Likewise for each label in code. Hovering over one lights the others of its name."""
    legend: Mapping[str, str] = field(default_factory=dict)
    """The meaning of each tone or role."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    whitespace: bool = False


_Part = tuple[int, int, int]
"""The part of a chip that lies on one line: the chip's number, and a start and end in the text."""

# HTML


def panel_html(panel: Panel) -> str:
    """Draw a panel as a card: its counts, warnings, tokens, legend, notes and ids."""
    body = (
        totals_html(panel.counts)
        + notes_html(panel.warnings, warning=True)
        + _text_html(panel)
        + _legend_html(panel.legend)
        + notes_html(panel.notes)
        + _ids_html(panel.chips)
    )
    return f'<div class="tl-panel">{card_html(panel.title, body, kind=panel.subtitle)}</div>'


def _text_html(panel: Panel) -> str:
    """Draw the panel's text as lines of chips."""
    if not panel.chips:
        return '<p class="tl-empty">There is no text to split yet.</p>'
    text = "".join(chip.text for chip in panel.chips)
    edges = [0, *accumulate(len(chip.text) for chip in panel.chips)]
    rows = []
    for number, parts in enumerate(_parts_by_line(panel.line_ends, edges), panel.first_line or 0):
        chips = "".join([_part_html(panel, part, text, edges) for part in parts])
        margins = remark = ""
        if panel.first_line is not None:
            cost = sum(
                len(panel.chips[chip].ids) for chip, start, _ in parts if start == edges[chip]
            )
            margins = f' data-line="{number + 1}" data-cost="{cost}"'
        if reason := panel.unread.get(number):
            margins += " data-unread"
            remark = f'<span class="tl-unread">Kept as typed: {text_html(reason)}</span>'
        flowing = _FLOWING.search(text[parts[0][1] : parts[-1][2]])
        classes = "tl-line tl-flowing" if flowing else "tl-line"
        rows.append(f'<div class="{classes}"{margins}><div>{chips}</div>{remark}</div>')
    return (
        '<div class="tl-text" tabindex="0" role="group" '
        f'aria-label="Tokens. The arrow keys move between them.">{"".join(rows)}</div>'
    )


def _parts_by_line(line_ends: Sequence[int], edges: Sequence[int]) -> list[list[_Part]]:
    """Distribute the chips over the lines. `edges` has each chip's start, then the text's end."""
    lines: list[list[_Part]] = [[] for _ in line_ends]
    line, last = 0, len(lines) - 1
    for number, (start, end) in enumerate(pairwise(edges)):
        if start >= line_ends[line] and line < last:
            line += 1
        while end > line_ends[line]:
            lines[line].append((number, start, line_ends[line]))
            start, line = line_ends[line], line + 1
        lines[line].append((number, start, end))
    return lines


def _part_html(panel: Panel, part: _Part, text: str, edges: Sequence[int]) -> str:
    """Draw one part of a chip. The last part gets the badge for a fault or for several ids."""
    number, start, end = part
    _, ids, fault, dropped, tone, place = panel.chips[number]
    # A token of line ends alone would have no width without its sign.
    whitespace = panel.whitespace or not text[start:end].strip("\r\n")
    inside = ""
    for first, last, role in _stretches_by_role(panel.roles, start, end):
        stretch = _stretch_html(text[first:last], whitespace=whitespace)
        inside += f'<span class="tl-{role}">{stretch}</span>' if role else stretch
    marks = f'data-chip="{number}" data-place="{place[0]} {place[1]}"'
    if labels := [name for _, _, name in _stretches_by_role(panel.labels, start, end) if name]:
        marks += f' data-label="{escape(labels[0])}"'
    badge = str(fault or (len(ids) if len(ids) > 1 else ""))
    if dropped:
        badge, tone = f"{badge} {_lost_signs(dropped)}".strip(), f"{tone} tl-dropping"
    if badge:
        # One box, so that a line end leaves the badge beside it.
        inside = inside and f"<span>{inside}</span>"
        if end == edges[number + 1]:
            marks += f' data-badge="{escape(badge)}"'
    tone = f"tl-{fault}" + " tl-dropping" * bool(dropped) if fault else tone
    return f'<span class="tl-chip {tone}" {marks} title="{_tooltip(ids)}">{inside}</span>'


def _lost_signs(dropped: str) -> str:
    r"""Name dropped characters. A mark is set on a dotted circle, so that it stands alone.

    >>> _lost_signs("\u0301\x1b")
    'lost ◌́‹ESC›'
    """
    return "lost " + escape_controls(regex.sub(r"\p{M}", r"◌\g<0>", dropped))


def _tooltip(ids: Sequence[int]) -> str:
    if len(ids) == 1:
        return f"id {ids[0]}"
    return f"ids {', '.join(map(str, ids))}" if ids else "lost: no token holds this text"


def _stretches_by_role(
    roles: Sequence[tuple[int, int, str]], start: int, end: int
) -> Iterator[tuple[int, int, str]]:
    """Cut from `start` to `end` wherever the role changes. Text with no role gets `""`."""
    for index in range(bisect_right(roles, start, key=_END), len(roles)):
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
    ids = [
        f'<span class="tl-id" data-chip="{number}">{token}</span>'
        for number, chip in enumerate(chips)
        for token in chip.ids
    ]
    if not ids:
        return ""
    runs = (", ".join(ids[at : at + _IDS_IN_A_RUN]) for at in range(0, len(ids), _IDS_IN_A_RUN))
    blocks = f"<div>{', </div><div>'.join(runs)}</div>"
    return f'<div class="tl-ids" tabindex="0" role="group" aria-label="Ids">{blocks}</div>'


# Terminals


def chips_ansi(chips: Iterable[Chip], *, colour: bool = True) -> str:
    r"""Draw chips for a terminal: each on a coloured background, or else followed by a bar.

    >>> chips_ansi([Chip("織", [163, 117, 242]), Chip("る\n", [9])], colour=False)
    '織³│る↵│\n'
    """
    drawn = []
    for chip, tone in zip(chips, cycle(_TONES)):
        start, end = (
            (_FAULT if chip.fault or chip.dropped else tone, _RESET) if colour else ("", "")
        )
        *lines, last = escape_controls(chip.text).replace("\n", "↵\n").split("\n")
        ends_line = bool(lines) and not last
        if ends_line:
            last = lines.pop()
        last += str(len(chip.ids)).translate(_SUPERSCRIPTS) if len(chip.ids) > 1 else ""
        last += f"‹{chip.fault}›" if chip.fault else "" if chip.text else "∅"
        last += f"‹{_lost_signs(chip.dropped)}›" if chip.dropped else ""
        last += "" if colour else "│"
        # A colour that is still on at a line feed would fill the rest of the row.
        drawn.append("\n".join(start + line + end for line in [*lines, last]) + "\n" * ends_line)
    return "".join(drawn)
