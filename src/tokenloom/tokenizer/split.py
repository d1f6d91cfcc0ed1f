"""A text cut into tokens, ready to be counted and drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer.drawing import (
    COLOURS,
    Page,
    chips_of,
    page_count,
    pages_of,
    places_in,
)
from tokenloom.tokenizer.spans import Piece
from tokenloom.views.html import Drawing, standalone
from tokenloom.views.text import counted, noun
from tokenloom.views.tokens import Chip, Panel, chips_ansi, panel_html

if TYPE_CHECKING:
    from tokenloom.tokenizer import Tokenizer


class SplitCounts(NamedTuple):
    tokens: int
    bytes: int
    """Of the prepared text, before a tokenizer respells it in a form of its own."""
    units: int
    unknown_tokens: int
    lost_characters: int
    lost_directives: int


class MergeStep(NamedTuple):
    """A merge, as the smallest vocabulary size that has it and the token that it makes."""

    vocab_size: int
    id: int


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """What a tokenizer made of a text. The pieces join to exactly `text` and `ids`."""

    tokenizer: Tokenizer
    _: KW_ONLY
    typed: str
    text: str
    """What was typed, prepared."""
    ids: list[int]
    pieces: Sequence[Piece]
    domain: str
    unread: Mapping[int, str]
    """Lines, counted from 0, that could not be prepared and stay as typed, with the reasons."""
    plain: bool
    """Whether the spellings of control tokens were read as ordinary text."""

    @cached_property
    def counts(self) -> SplitCounts:
        prepared = self.tokenizer.restore(self.text)
        unknown, is_own_domain = self.tokenizer.unknown_id, self.domain == self.tokenizer.domain
        return SplitCounts(
            tokens=len(self.ids),
            bytes=len(prepared.encode("utf-8")),
            units=domain_named(self.domain).count_units(pl.Series([prepared])).item(),
            unknown_tokens=0 if unknown is None else self.ids.count(unknown),
            lost_characters=sum(len(piece.text) for piece in self.pieces if not piece.ids),
            lost_directives=self.tokenizer.count_dropped(pl.Series([self.typed])) * is_own_domain,
        )

    @cached_property
    def round_trips(self) -> bool:
        """Whether the ids decode to the text. A tokenizer that folds case, for one, fails this."""
        restore = self.tokenizer.restore
        is_same = restore(self.tokenizer.decode(self.ids)) == restore(self.text)
        return is_same and not self.counts.lost_directives

    @cached_property
    def steps(self) -> list[MergeStep]:
        """The merges that this text uses, in order. Only at these sizes does its split change."""
        sizes, droppable = self.tokenizer.resizable_range, self.tokenizer.model.droppable
        if not sizes:
            return []
        used: set[int] = set()
        waiting = list(set(self.ids))
        while waiting:
            if (token := waiting.pop()) in droppable and token not in used:
                used.add(token)
                waiting += self.tokenizer.merges[token]
        return [MergeStep(sizes[droppable.index(token) + 1], token) for token in sorted(used)]

    def draw(self, *, colour: str = "token", whitespace: bool = False, page: int = 1) -> Drawing:
        """For a notebook: coloured by `"token"`, `"role"` or `"rarity"`, a page at a time."""
        return side_by_side(self, colour=colour, whitespace=whitespace, page=page)

    def to_html(self, *, colour: str = "token", whitespace: bool = False, page: int = 1) -> str:
        """The drawing as HTML that carries its own style and needs no network."""
        return self.draw(colour=colour, whitespace=whitespace, page=page).to_html()

    def to_ansi(self, *, colour: bool = True) -> str:
        """For a terminal, which nothing in the text can command. Bars can stand in for colour."""
        return chips_ansi(chips_of(self, self.pieces), colour=colour)

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values, ready for JSON."""
        return {
            "tokenizer": self.tokenizer.name,
            "domain": self.domain,
            "plain": self.plain,
            "text": self.text,
            "ids": self.ids,
            "pieces": [piece._asdict() for piece in self.pieces],
            "counts": self.counts._asdict(),
            "unread": [{"line": line + 1, "reason": why} for line, why in self.unread.items()],
        }

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        start = [piece.text for piece in self.pieces[:12]]
        more = " ..." if len(self.pieces) > len(start) else ""
        return f"<Split of {len(self.ids):,} tokens: {' '.join(map(repr, start))}{more}>"


def side_by_side(
    *splits: Split, colour: str = "token", whitespace: bool = False, page: int = 1
) -> Drawing:
    """Splits next to each other. Hovering over a token lights the same text in the others."""
    if not all(isinstance(split, Split) for split in splits):
        raise TokenloomError("side_by_side takes each split as an argument: side_by_side(*splits).")
    panels = panels_of(splits, colour=colour, whitespace=whitespace, page=page)
    body = f'<div class="tl-panels">{"".join(map(panel_html, panels))}</div>'
    return Drawing(standalone(body, linked=True))


def panels_of(splits: Sequence[Split], *, colour: str, whitespace: bool, page: int) -> list[Panel]:
    """One page of each split."""
    if not splits:
        return []
    count = page_count(splits[0])
    if not 1 <= page <= count:
        raise TokenloomError(f"There is no page {page}. Choose one from 1 to {count}.")
    pages = pages_of(splits, page)
    paging = [f"Page {page:,} of {count:,}. The counts are of the whole text."] * (count > 1)
    return [
        _panel(split, own, pages[0].lines, colour, whitespace, paging)
        for split, own in zip(splits, pages, strict=True)
    ]


def _panel(
    split: Split, page: Page, shared: list[str], colour: str, whitespace: bool, notes: list[str]
) -> Panel:
    chips = chips_of(split, page.pieces)
    colours = choose(COLOURS, colour, "colour")(split, page, chips)
    places = places_in(shared, page.lines)
    special = set(split.tokenizer.special_ids)
    drawn = []
    start = 0
    for (text, ids, fault, _, _), tone in zip(chips, colours.tones, strict=False):
        first, start = places[start], start + len(text)
        tone += "" if special.isdisjoint(ids) else " tl-control"
        drawn.append(Chip(text, ids, fault, tone, (first, max(places[start], first + 1))))
    return Panel(
        title=split.tokenizer.name,
        subtitle=f"{split.tokenizer.vocab_size:,} entries",
        counts=_counts(split),
        chips=drawn,
        line_ends=list(accumulate(map(len, page.lines))),
        first_line=page.first_line if domain_named(split.domain).is_code else None,
        unread=split.unread,
        roles=colours.roles,
        legend=colours.legend,
        notes=notes + _notes(split),
        warnings=_warnings(split),
        whitespace=whitespace,
    )


def _counts(split: Split) -> dict[str, object]:
    counts, unit = split.counts, domain_named(split.domain).unit
    return {
        noun(counts.tokens, "token"): counts.tokens,
        noun(counts.bytes, "byte"): counts.bytes,
        noun(counts.units, unit): counts.units,
        f"per {unit}": counts.tokens / counts.units if counts.units else None,
    }


def _notes(split: Split) -> list[str]:
    notes = []
    if split.text.rstrip("\n") != split.typed.rstrip("\n"):
        notes.append("Preparing changed the input into the text above.")
    if split.plain:
        notes.append("Control tokens are read as plain text.")
    return notes


def _warnings(split: Split) -> list[str]:
    faults = {
        "unknown token": split.counts.unknown_tokens,
        "lost character": split.counts.lost_characters,
        "lost directive": split.counts.lost_directives,
    }
    found = " and ".join(counted(count, fault) for fault, count in faults.items() if count)
    if found:
        return [f"{found}."]
    return [] if split.round_trips else ["These ids decode to a different text."]
