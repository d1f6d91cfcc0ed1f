"""Splits as the plain data that `tokenloom.views` draws."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, cycle
from typing import TYPE_CHECKING, NamedTuple

import regex

from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer.drawing_pages import Page, page_count, pages_of, places_in
from tokenloom.views.tokens import Chip, Panel
from tokenloom.views.wording import counted, noun

if TYPE_CHECKING:
    from tokenloom.tokenizer.split import Piece, Split

# Flags come first because \X counts back over every flag before each one.
_GRAPHEME = regex.compile(r"\r|\p{Regional_Indicator}{1,2}|\X")
_RARITY_STEPS = (10_000, 1000, 100)


class Colours(NamedTuple):
    tones: Iterable[str]
    legend: Mapping[str, str] = {}
    roles: Sequence[tuple[int, int, str]] = ()


def _by_token(split: Split, page: Page, chips: Sequence[Chip]) -> Colours:
    return Colours(cycle(f"tl-tone{tone}" for tone in range(5)))


def _by_role(split: Split, page: Page, chips: Sequence[Chip]) -> Colours:
    roles = []
    for line, line_end in zip(page.lines, accumulate(map(len, page.lines)), strict=True):
        # In Undertale's form, a line starts with a space.
        words = line.lstrip(" ")
        offset = line_end - len(words)
        for start, end, role in domain_named(split.domain).roles(words):
            if role != "punctuation":
                roles.append((offset + start, offset + end, role))
    legend = {f"tl-{role}": role for role in sorted({role for _, _, role in roles})}
    return Colours(cycle(["tl-plain"]), legend, roles)


def _by_rarity(split: Split, page: Page, chips: Sequence[Chip]) -> Colours:
    """Without training counts, the id stands in: trainers number the commonest tokens first."""
    counts, size = split.tokenizer.facts.token_counts, split.tokenizer.vocab_size
    if counts:
        labels = ["seen 10,000+ times", "1,000+", "100+", "under 100"]
    else:
        labels = ["no counts: first eighth of ids", "first quarter", "first half", "second half"]

    def rarity(token: int) -> int:
        if counts:
            return sum(counts[token] < step for step in _RARITY_STEPS)
        return sum(token * share >= size for share in (8, 4, 2))

    tones = [f"tl-rarity{max(map(rarity, chip.ids), default=0)}" for chip in chips]
    return Colours(tones, {f"tl-rarity{level}": label for level, label in enumerate(labels)})


COLOURS: Mapping[str, Callable[[Split, Page, Sequence[Chip]], Colours]] = {
    "token": _by_token,
    "role": _by_role,
    "rarity": _by_rarity,
}


def chips_of(split: Split, pieces: Sequence[Piece]) -> list[Chip]:
    """The pieces, with those that share a letter or an emoji joined so that it is drawn whole."""
    text = "".join(piece.text for piece in pieces)
    edges = {0, *accumulate(map(len, _GRAPHEME.findall(text)))}
    unknown = split.tokenizer.unknown_id
    chips = []
    start = end = 0
    ids: list[int] = []
    lost = False
    for piece in pieces:
        end += len(piece.text)
        ids += piece.ids
        lost = lost or not piece.ids
        if end in edges:
            chip = Chip(text[start:end], ids)
            if lost or unknown in ids:
                chip = chip._replace(fault="lost" if lost else "unknown")
            chips.append(chip)
            start, ids, lost = end, [], False
    return chips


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
