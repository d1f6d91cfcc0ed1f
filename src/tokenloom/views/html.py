"""The building blocks of our HTML: escaped text, cards, tables and the tree of a token's merges.

The HTML carries its own style, so that it looks the same in any page and needs no network.
"""

from __future__ import annotations

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from numbers import Integral, Real
from typing import NamedTuple

import regex

_CHARACTER_NAMES = {
    "\x00": "NUL",
    "\r": "CR",
    "\x1b": "ESC",
    "\x7f": "DEL",
    "\xa0": "NBSP",
    "\xad": "SHY",
    "\u200b": "ZWSP",
    "\u200c": "ZWNJ",
    "\u200d": "ZWJ",
    "\u200e": "LRM",
    "\u200f": "RLM",
    "\u202a": "LRE",
    "\u202b": "RLE",
    "\u202c": "PDF",
    "\u202d": "LRO",
    "\u202e": "RLO",
    "\u2066": "LRI",
    "\u2067": "RLI",
    "\u2068": "FSI",
    "\u2069": "PDI",
    "\ufeff": "BOM",
}
_BLANKS = {" ": "tl-space", "\t": "tl-tab", "\n": "tl-newline"}

# Joiners and tags after a letter or an emoji are part of its shape, so they are left alone.
_CONTROL = r"(?![\t\n]|(?<=\S)[\u200c\u200d\U000e0020-\U000e007f])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]"
_CONTROLS = regex.compile(f"({_CONTROL})")
_CONTROLS_AND_WHITESPACE = regex.compile(rf"({_CONTROL}|\s)")


@dataclass(frozen=True)
class Drawing:
    """HTML that a notebook shows as it is."""

    html: str = field(repr=False)

    def to_html(self) -> str:
        return self.html

    def _repr_html_(self) -> str:
        return self.html


class DisplayTable(NamedTuple):
    """A table to show in a card, a report or a terminal."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    marked: int | None = None
    """The index of a row to highlight."""


class Node(NamedTuple):
    """A token in a tree of merges, with the tokens that it was merged from."""

    id: int
    text: str
    parts: tuple[Node, ...] = ()


# Styles and scripts


def standalone(body: str, *, linked: bool = False) -> str:
    """Wrap `body` with its style and, if its tokens are `linked`, the script for hover and keys."""
    style = asset("cards.css") + asset("tokens.css")
    script = ""
    if linked:
        once = "if (!window.tokenloomLinked) linkTokens(document); window.tokenloomLinked = true;"
        script = f"<script>(() => {{{asset('tokens.js')}{once}}})()</script>"
    # Without the two "ignore" classes, MathJax typesets whatever lies between two dollar signs.
    return (
        f'<div class="tl tex2jax_ignore mathjax_ignore"><style>{style}</style>{body}{script}</div>'
    )


@cache
def asset(name: str) -> str:
    """Read one of the style sheets, scripts or templates in this package."""
    return files("tokenloom.views").joinpath(name).read_text(encoding="utf-8")


# Text


def escape(text: str) -> str:
    r"""Escape text for an element or an attribute.

    A carriage return is escaped too, since a parser would read a bare one as a line feed.

    >>> escape("<s>\r")
    '&lt;s&gt;&#13;'
    """
    return html.escape(text).replace("\r", "&#13;")


def text_html(text: str, *, whitespace: bool = False) -> str:
    r"""Give text as HTML, with a sign on each control character and, if asked, on whitespace.

    The style draws the signs, so they cannot be mistaken for text and are not copied with it.

    >>> text_html("a <b>", whitespace=True)
    'a<span class="tl-space"> </span>&lt;b&gt;'
    """
    parts = (_CONTROLS_AND_WHITESPACE if whitespace else _CONTROLS).split(text)
    return "".join(_sign(part) if at % 2 else escape(part) for at, part in enumerate(parts))


def escape_controls(text: str) -> str:
    r"""Replace control characters by their names, so they cannot drive a terminal or reorder text.

    >>> escape_controls("\x1b[31mred")
    '‹ESC›[31mred'
    """
    return _CONTROLS.sub(lambda match: f"‹{_character_name(match[0])}›", text)


def with_signs(text: str) -> str:
    r"""Put signs in place of blanks and control characters, for a table's cell.

    >>> with_signs(" the\n\x00")
    '␣the↵‹NUL›'
    """
    return escape_controls(text.replace(" ", "␣").replace("\n", "↵").replace("\t", "⇥"))


def without_signs(text: str) -> str:
    r"""Undo `with_signs`, for text that was copied from a table.

    >>> without_signs("␣the↵‹NUL›‹U+0084›‹so›")
    ' the\n\x00\x84‹so›'
    """
    named = {name: character for character, name in _CHARACTER_NAMES.items()}

    def character(match: regex.Match[str]) -> str:
        return chr(int(match[2], 16)) if match[2] else named.get(match[1], match[0])

    plain = text.replace("␣", " ").replace("↵", "\n").replace("⇥", "\t")
    return regex.sub(r"‹(U\+([0-9A-F]{4})|\w+)›", character, plain)


def _sign(character: str) -> str:
    """Wrap a blank or a control character in the element that the style draws its sign on."""
    if character in _BLANKS:
        return f'<span class="{_BLANKS[character]}">{character}</span>'
    # HTML has no way to hold a NUL, nor UTF-8 a surrogate.
    escaped = "" if character == "\0" or "\ud800" <= character <= "\udfff" else escape(character)
    name = _character_name(character)
    return f'<span class="tl-sign" data-sign="{name}"><span>{escaped}</span></span>'


def _character_name(character: str) -> str:
    return _CHARACTER_NAMES.get(character) or f"U+{ord(character):04X}"


# Cards


def card(
    title: str,
    totals: Mapping[str, object],
    *,
    kind: str = "",
    notes: Iterable[str] = (),
    table: DisplayTable | None = None,
) -> str:
    """Draw a standalone card. Every argument is shown as text, and numbers are formatted.

    >>> "<dd>12,000</dd>" in card("firmware", {"documents": 12000}, kind="Corpus")
    True
    """
    body = totals_html(totals) + notes_html(notes) + (_table_html(table) if table else "")
    return standalone(card_html(title, body, kind=kind))


def card_html(title: str, body: str, *, kind: str = "") -> str:
    """Put the frame and header of a card round `body`, which is HTML."""
    return (
        f'<section class="tl-card"><header><span class="tl-title">{text_html(title)}</span>'
        f'<span class="tl-kind">{text_html(kind)}</span></header>{body}</section>'
    )


def totals_html(totals: Mapping[str, object]) -> str:
    """Draw a row of short labelled values, such as a card's totals."""
    pairs = "".join(
        f"<div><dt>{text_html(label)}</dt><dd>{_value_html(value)}</dd></div>"
        for label, value in totals.items()
    )
    return f'<dl class="tl-facts">{pairs}</dl>' if pairs else ""


def fields_html(fields: Mapping[str, str]) -> str:
    """Draw long labelled values, a line each and in small print."""
    pairs = "".join(
        f"<dt>{text_html(label)}</dt><dd>{text_html(value)}</dd>" for label, value in fields.items()
    )
    return f'<dl class="tl-fields">{pairs}</dl>'


def notes_html(notes: Iterable[str], *, warning: bool = False) -> str:
    classes = "tl-note tl-warning" if warning else "tl-note"
    return "".join(f'<p class="{classes}">{text_html(note)}</p>' for note in notes)


def _table_html(table: DisplayTable) -> str:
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


# The tree of a token's merges


def tree_html(root: Node) -> str:
    """Draw a token above the parts that it was merged from, and so on down."""
    return f'<div class="tl-tree" role="group" aria-label="Merges">{_node_html(root, 0)}</div>'


def _node_html(node: Node, depth: int) -> str:
    parts = "".join(_node_html(part, depth + 1) for part in node.parts)
    tone = f"tl-tone{depth % 5}" if parts else "tl-plain"
    return (
        f'<div class="tl-node"><span class="{tone}" data-token="{node.id}" title="id {node.id}">'
        f"{text_html(node.text, whitespace=True)}</span>{parts}</div>"
    )
