"""From a tokenizer and its pieces to the plain data that `tokenloom.views` draws.

That is a card for a tokenizer or one token, and for a split: its pages, chips and colours.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, cycle
from typing import TYPE_CHECKING, NamedTuple

import regex

from tokenloom.domains import DOMAINS, domain_named
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.ids import checked_ids
from tokenloom.views.html import Drawing, Node, card, card_html, fields_html, standalone, tree_html
from tokenloom.views.tokens import Chip

if TYPE_CHECKING:
    from tokenloom.tokenizer.spans import Piece


_DEEPEST_TREE = 40


# Flags come first because \X counts back over every flag before each one.
_GRAPHEME = regex.compile(r"\r|\p{Regional_Indicator}{1,2}|\X")

_RARITY_STEPS = (10_000, 1000, 100)


def tokenizer_html(tokenizer: TokenizerData) -> str:
    facts = tokenizer.facts
    shown = {
        "entries": tokenizer.vocab_size,
        "algorithm": facts.algorithm,
        "domain": facts.domain,
        "boundaries": facts.boundaries,
        "form": facts.form,
    }
    known = {label: value for label, value in shown.items() if value}
    return card(tokenizer.name, known, kind="Tokenizer", notes=facts.notes)


def draw_token(tokenizer: TokenizerData, token_id: int) -> Drawing:
    """For a notebook: a token's bytes, stored form and count, and the merges that built it."""
    return Drawing(standalone(token_html(tokenizer, token_id)))


def token_html(tokenizer: TokenizerData, token_id: int) -> str:
    checked_ids([token_id], tokenizer.name, tokenizer.vocab_size)
    token, counts = tokenizer.tokens[token_id], tokenizer.facts.token_counts
    fields = {"bytes": token.bytes.hex(" "), "stored form": token.stored}
    if counts:
        fields["training count"] = f"{counts[token_id]:,}"
    body = tree_html(_node(tokenizer, token_id, _DEEPEST_TREE)) + fields_html(fields)
    return card_html(f"Token {token_id}", body, kind=token.kind)


def _node(tokenizer: TokenizerData, token_id: int, depth: int) -> Node:
    parts = tokenizer.merges.get(token_id, ()) if depth else ()
    nodes = tuple(_node(tokenizer, part, depth - 1) for part in parts)
    return Node(token_id, tokenizer.tokens[token_id].text, nodes)


class Page(NamedTuple):
    """As much of a split as is drawn at once."""

    tokenizer: TokenizerData
    domain: str
    pieces: Sequence[Piece]
    lines: list[str]
    first_line: int


def places_in(shared: Sequence[str], lines: Sequence[str]) -> Sequence[int]:
    r"""For each offset in the text of `lines`, the matching one in `shared`, another spelling.

    >>> places_in(["ret\n", "nop\n"], ["ret [NEXT]", " nop"])[len("ret [NEXT] ")]
    4
    """
    if lines == shared:
        return range(sum(map(len, lines)) + 1)
    # Matching line by line is quicker, and is not misled by code that repeats itself.
    if len(lines) != len(shared):
        lines, shared = ["".join(lines)], ["".join(shared)]
    line_ends = (form.line_end for domain in DOMAINS.values() for form in domain.forms)
    word = regex.compile("|".join([*map(regex.escape, line_ends), r"\w+|."]), regex.DOTALL)
    places = []
    start = 0
    for line, shared_line in zip(lines, shared, strict=True):
        words, shared_words = word.findall(line), word.findall(shared_line)
        matches = SequenceMatcher(None, words, shared_words).get_opcodes()
        for _, first, last, shared_first, shared_last in matches:
            length = sum(map(len, words[first:last]))
            shared_length = sum(map(len, shared_words[shared_first:shared_last]))
            places += [start + step * shared_length // length for step in range(length)]
            start += shared_length
    return [*places, start]


class Colours(NamedTuple):
    tones: Iterable[str]
    legend: Mapping[str, str] = {}
    roles: Sequence[tuple[int, int, str]] = ()


def _by_token(page: Page, chips: Sequence[Chip]) -> Colours:
    return Colours(cycle(f"tl-tone{tone}" for tone in range(5)))


def _by_role(page: Page, chips: Sequence[Chip]) -> Colours:
    roles = []
    for line, line_end in zip(page.lines, accumulate(map(len, page.lines)), strict=True):
        # In some forms, a line starts with a space.
        words = line.lstrip(" ")
        offset = line_end - len(words)
        for start, end, role in domain_named(page.domain).roles(words):
            if role != "punctuation":
                roles.append((offset + start, offset + end, role))
    legend = {f"tl-{role}": role for role in sorted({role for _, _, role in roles})}
    return Colours(cycle(["tl-plain"]), legend, roles)


def _by_rarity(page: Page, chips: Sequence[Chip]) -> Colours:
    """Without training counts, the id stands in: trainers number the commonest tokens first."""
    counts, size = page.tokenizer.facts.token_counts, page.tokenizer.vocab_size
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


COLOURS: Mapping[str, Callable[[Page, Sequence[Chip]], Colours]] = {
    "token": _by_token,
    "role": _by_role,
    "rarity": _by_rarity,
}


def chips_of(pieces: Sequence[Piece], unknown_id: int | None) -> list[Chip]:
    """The pieces, with those that share a letter or an emoji joined so that it is drawn whole."""
    text = "".join(piece.text for piece in pieces)
    edges = {0, *accumulate(map(len, _GRAPHEME.findall(text)))}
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
            if lost or unknown_id in ids:
                chip = chip._replace(fault="lost" if lost else "unknown")
            chips.append(chip)
            start, ids, lost = end, [], False
    return chips
