"""`Split`: a text cut into tokens, with its counts, and the layout of splits as panels.

A long text is counted whole and drawn a page at a time. `drawing` makes the chips and colours that
go into each panel.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.drawing import COLOURS, Page, align_offsets, chips_of, labels_on
from tokenloom.tokenizer.pipeline import normalizing
from tokenloom.tokenizer.spans import Piece
from tokenloom.views.html import Drawing, standalone
from tokenloom.views.text import counted, noun
from tokenloom.views.tokens import Chip, Panel, chips_ansi, panel_html

PAGE_CHARACTERS = 4000


class SplitCounts(NamedTuple):
    """The size of a split, and how much of the text the tokenizer failed to keep."""

    tokens: int
    bytes: int
    """The length of the prepared text, before it is converted to the tokenizer's form."""
    units: int
    """How many of the domain's units the text has: instructions, operations or words."""
    unknown_tokens: int
    lost_characters: int
    lost_directives: int
    """How many directives, such as LODA's `#offset`, the tokenizer's form drops."""


class MergeStep(NamedTuple):
    """A merge, as the smallest vocabulary size that has it and the token that it makes."""

    vocab_size: int
    id: int


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """The result of `Tokenizer.split`. Its pieces join to exactly `text` and `ids`."""

    tokenizer: TokenizerData
    _: KW_ONLY
    typed: str
    """The input, as it was given."""
    text: str
    """The input after preparation, which is what was encoded."""
    ids: list[int]
    pieces: Sequence[Piece]
    domain: str
    unread: Mapping[int, str]
    """Lines, counted from 0, that could not be prepared and stay as typed, with the reasons."""
    plain: bool
    """Whether control tokens in the text were read as ordinary text."""

    @cached_property
    def counts(self) -> SplitCounts:
        prepared = self.tokenizer.form.from_form(self.text)
        unknown, is_own_domain = self.tokenizer.unknown_id, self.domain == self.tokenizer.domain
        held = "".join(piece.text for piece in self.pieces if piece.ids)
        return SplitCounts(
            tokens=len(self.ids),
            bytes=len(prepared.encode("utf-8")),
            units=domain_named(self.domain).count_units(pl.Series([prepared])).item(),
            unknown_tokens=0 if unknown is None else self.ids.count(unknown),
            lost_characters=sum(len(piece.text) for piece in self.pieces if not piece.ids)
            + sum(map(held.count, self._dropped)),
            lost_directives=self.tokenizer.form.count_dropped(pl.Series([self.typed]))
            * is_own_domain,
        )

    @cached_property
    def _dropped(self) -> frozenset[str]:
        """The characters that the normalizer deletes, as BERT's does many vowel signs."""
        characters = [character for character in set(self.text) if not character.isspace()]
        normalized = self.tokenizer.backend.normalize(characters)
        return frozenset(c for c, kept in zip(characters, normalized, strict=True) if not kept)

    @cached_property
    def round_trips(self) -> bool:
        """Whether the ids decode to the text, but for any `changes`. BERT's, for one, do not."""
        prepared = self.tokenizer.form.from_form(self.text)
        [is_same] = self.tokenizer.round_trips([prepared], [np.array(self.ids, np.int64)])
        return is_same and not self.counts.lost_directives

    @cached_property
    def changes(self) -> list[str]:
        """A sentence to say so, if the normalizer that training was asked for changes the text."""
        name = self.tokenizer.facts.normalizer
        is_same = normalizing(name).normalize(pl.Series([self.text])).item() == self.text
        return [] if is_same else [f"The {name} normalizer changes this text before it is cut."]

    @cached_property
    def caveats(self) -> list[str]:
        """Why the text is unlike the training text: its architecture, or a lack of addresses."""
        domain, form = domain_named(self.domain), self.tokenizer.form
        found = domain.notations(pl.Series([form.from_form(self.text)])) if domain.notations else ()
        gap = domain.caveat(form.from_form(self.typed), self.tokenizer.facts.preparation)
        return list(filter(None, [self.tokenizer.unfamiliar(found), gap]))

    @cached_property
    def steps(self) -> list[MergeStep]:
        """The merges that this text uses, in order. Only at these sizes does its split change."""
        if not (sizes := self.tokenizer.resizable_range):
            return []
        unmerger = self.tokenizer.backend.unmerger
        return [MergeStep(sizes[id - unmerger.first + 1], id) for id in unmerger.used_by(self.ids)]

    def draw(self, *, colour: str = "token", whitespace: bool = False, page: int = 1) -> Drawing:
        """Draw the tokens, for a notebook.

        Args:
            colour: What to colour the text by: `"token"`, `"role"` or `"rarity"`.
            whitespace: Mark spaces, tabs and line ends.
            page: The page to draw, counted from 1. A page has about 4,000 characters.
        """
        return side_by_side(self, colour=colour, whitespace=whitespace, page=page)

    def to_html(self, *, colour: str = "token", whitespace: bool = False, page: int = 1) -> str:
        """Draw the tokens as HTML that carries its own style and needs no network.

        Args:
            colour: What to colour the text by: `"token"`, `"role"` or `"rarity"`.
            whitespace: Mark spaces, tabs and line ends.
            page: The page to draw, counted from 1. A page has about 4,000 characters.
        """
        return self.draw(colour=colour, whitespace=whitespace, page=page).to_html()

    def to_ansi(self, *, colour: bool = True) -> str:
        """Draw the tokens for a terminal. Control characters are escaped, so none can command it.

        Args:
            colour: Tell tokens apart by colour. If false, bars go between them.
        """
        return chips_ansi(
            chips_of(self.pieces, self.tokenizer.unknown_id, self._dropped), colour=colour
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert the split to plain values, ready for JSON. Line numbers there start at 1."""
        return {
            "tokenizer": self.tokenizer.name,
            "domain": self.domain,
            "plain": self.plain,
            "text": self.text,
            "ids": self.ids,
            "pieces": [piece._asdict() for piece in self.pieces],
            "counts": self.counts._asdict(),
            "caveats": self.caveats,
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
    """Draw splits next to each other. Hovering over a token lights the same text in the others.

    Args:
        *splits: Splits of one text, usually by different tokenizers.
        colour: What to colour the text by: `"token"`, `"role"` or `"rarity"`.
        whitespace: Mark spaces, tabs and line ends.
        page: The page to draw, counted from 1. A page has about 4,000 characters of the first
            split's text.

    Raises:
        TokenloomError: If an argument is not a split, or there is no such colour or page.
    """
    if not all(isinstance(split, Split) for split in splits):
        raise TokenloomError("side_by_side takes each split as an argument: side_by_side(*splits).")
    panels = panels_of(splits, colour=colour, whitespace=whitespace, page=page)
    body = f'<div class="tl-panels">{"".join(map(panel_html, panels))}</div>'
    return Drawing(standalone(body, linked=True))


# Pages and panels


def panels_of(splits: Sequence[Split], *, colour: str, whitespace: bool, page: int) -> list[Panel]:
    """Lay out one page of each split as a panel for `tokenloom.views` to draw."""
    if not splits:
        return []
    count = page_count(splits[0])
    if not 1 <= page <= count:
        raise TokenloomError(f"There is no page {page}. Choose one from 1 to {count}.")
    pages = pages_of(splits, page)
    paging = [f"Page {page:,} of {count:,}. The counts are of the whole text."] * (count > 1)
    return [
        _panel(split, split_page, pages[0].lines, colour, whitespace, paging)
        for split, split_page in zip(splits, pages, strict=True)
    ]


def page_count(split: Split) -> int:
    return max(1, -(-len(split.text) // PAGE_CHARACTERS))


def pages_of(splits: Sequence[Split], number: int) -> list[Page]:
    """Cut the same page out of each split, by the first one's text and at line ends if near."""
    starts = [[0, *_line_ends(split, split.text)] for split in splits]

    def cut(pages_before: int) -> tuple[int, int]:
        offset = pages_before * PAGE_CHARACTERS
        line = bisect_right(starts[0], offset) - 1
        column = offset - starts[0][line]
        return line, column if column > PAGE_CHARACTERS // 4 else 0

    pages = []
    for split, line_starts in zip(splits, starts, strict=True):
        offsets = [0, *accumulate(len(piece.text) for piece in split.pieces)]
        first, last = (
            bisect_left(offsets, line_starts[min(line, len(line_starts) - 1)] + column)
            for line, column in (cut(number - 1), cut(number))
        )
        pieces = split.pieces[first : None if number == page_count(splits[0]) else last]
        first_line = bisect_right(line_starts, offsets[min(first, len(offsets) - 1)]) - 1
        text = "".join(piece.text for piece in pieces)
        lines = [text[start:end] for start, end in pairwise([0, *_line_ends(split, text)])]
        pages.append(Page(split.tokenizer, split.domain, pieces, lines, first_line))
    return pages


def _line_ends(split: Split, text: str) -> list[int]:
    """Find the offset after each line of `text`, which is all or part of the split's text."""
    line_end = rf"\n|{re.escape(split.tokenizer.form.line_end)}"
    ends = [match.end() for match in re.finditer(line_end, text)]
    return ends if ends and ends[-1] == len(text) else [*ends, len(text)]


def _panel(
    split: Split, page: Page, shared: list[str], colour: str, whitespace: bool, notes: list[str]
) -> Panel:
    """Lay out one split's page. Hovering is linked through `shared`, the first panel's lines."""
    chips = chips_of(page.pieces, split.tokenizer.unknown_id, split._dropped)
    colours = choose(COLOURS, colour, "colour")(page, chips)
    offsets = align_offsets(shared, page.lines)
    special = set(split.tokenizer.special_ids)
    drawn = []
    start = 0
    for chip, tone in zip(chips, colours.tones, strict=False):
        first, start = offsets[start], start + len(chip.text)
        tone += "" if special.isdisjoint(chip.ids) else " tl-control"
        place = (first, max(offsets[start], first + 1))
        drawn.append(Chip(chip.text, chip.ids, chip.fault, chip.dropped, tone, place))
    return Panel(
        title=split.tokenizer.name,
        subtitle=f"{split.tokenizer.vocab_size:,} entries",
        counts=_labelled_counts(split),
        chips=drawn,
        line_ends=list(accumulate(map(len, page.lines))),
        first_line=page.first_line if domain_named(split.domain).line_per_unit else None,
        unread=split.unread,
        roles=colours.roles,
        labels=labels_on(page) if split.tokenizer.facts.preparation.labels else (),
        legend=colours.legend,
        notes=notes + _notes(split),
        warnings=_warnings(split),
        whitespace=whitespace,
    )


def _labelled_counts(split: Split) -> dict[str, object]:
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
    if names := " and ".join(split.tokenizer.added_round_a_text):
        notes.append(f"The counts leave out {names}, which transformers adds to each text.")
    notes += split.changes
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
    sentences = [f"{found}."] * bool(found)
    sentences += ["These ids decode to a different text."] * (not split.round_trips)
    return list(filter(None, [" ".join(sentences), *split.caveats]))
