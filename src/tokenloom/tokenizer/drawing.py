"""Turning tokenizers, tokens and splits into the plain data that `tokenloom.views` draws.

A tokenizer or a single token becomes a card. A page of a split becomes chips, which are the
stretches of text that are drawn as one, and colours for those chips.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, cycle
from typing import NamedTuple

import regex

from tokenloom.domains import DOMAINS, domain_named
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.ids import checked_ids
from tokenloom.tokenizer.spans import Piece
from tokenloom.views.html import Drawing, Node, card, card_html, fields_html, standalone, tree_html
from tokenloom.views.tokens import Chip

_DEEPEST_TREE = 40
"""The most levels of merges that a token's card shows."""
_RARITY_STEPS = (10_000, 1000, 100)
"""The training counts at which a token's colour changes."""

# Flags come first because \X counts back over every flag before each one.
_GRAPHEME = regex.compile(r"\r|\p{Regional_Indicator}{1,2}|\X")


class Page(NamedTuple):
    """The part of a split that is drawn at once."""

    tokenizer: TokenizerData
    domain: str
    pieces: Sequence[Piece]
    lines: list[str]
    first_line: int


class Colours(NamedTuple):
    """The colouring of a page."""

    tones: Iterable[str]
    """The CSS class of each chip. It may be an endless cycle."""
    legend: Mapping[str, str] = {}
    """The meaning of each CSS class."""
    roles: Sequence[tuple[int, int, str]] = ()
    """The start, end and role of each word that is coloured by its role."""


# Cards for a tokenizer and for one token


def draw_token(tokenizer: TokenizerData, token_id: int) -> Drawing:
    """Draw a token for a notebook: its bytes, stored form and count, and the merges that built it.

    Args:
        tokenizer: The tokenizer that has the token.
        token_id: The token's id.

    Raises:
        TokenloomError: If the tokenizer has no such id.
    """
    return Drawing(standalone(token_html(tokenizer, token_id)))


def token_html(tokenizer: TokenizerData, token_id: int) -> str:
    """Render a token's card, without the style that `draw_token` adds."""
    checked_ids([token_id], tokenizer.name, tokenizer.vocab_size)
    token, counts = tokenizer.tokens[token_id], tokenizer.facts.token_counts
    fields = {"bytes": token.bytes.hex(" "), "stored form": token.stored}
    if counts:
        fields["training count"] = f"{counts[token_id]:,}"
    body = tree_html(_merge_tree(tokenizer, token_id, _DEEPEST_TREE)) + fields_html(fields)
    return card_html(f"Token {token_id}", body, kind=token.kind)


def _merge_tree(tokenizer: TokenizerData, token_id: int, depth: int) -> Node:
    """Build the tree of merges that make a token, at most `depth` levels deep."""
    parts = tokenizer.merges.get(token_id, ()) if depth else ()
    nodes = tuple(_merge_tree(tokenizer, part, depth - 1) for part in parts)
    return Node(token_id, tokenizer.tokens[token_id].text, nodes)


def tokenizer_html(tokenizer: TokenizerData) -> str:
    """Render the card that a notebook shows for a tokenizer."""
    metadata = tokenizer.facts
    shown = {
        "entries": tokenizer.vocab_size,
        "algorithm": metadata.algorithm,
        "domain": metadata.domain,
        "boundaries": metadata.boundaries,
        "normalizer": metadata.normalizer,
        "digits": metadata.digits,
        "form": metadata.form,
    }
    known = {label: value for label, value in shown.items() if value}
    return card(tokenizer.name, known, kind="Tokenizer", notes=metadata.notes)


# The chips of a split


def chips_of(
    pieces: Sequence[Piece], unknown_id: int | None, dropped: frozenset[str]
) -> list[Chip]:
    """Make a chip of each piece. Pieces that share a letter or an emoji are drawn as one.

    `dropped` has the characters that no token holds, even where they stand inside one.
    """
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
            if not lost and not dropped.isdisjoint(chip.text):
                chip = chip._replace(dropped="".join(filter(dropped.__contains__, chip.text)))
            chips.append(chip)
            start, ids, lost = end, [], False
    return chips


def align_offsets(shared: Sequence[str], lines: Sequence[str]) -> Sequence[int]:
    r"""Map each offset in `lines` to its match in `shared`, the same text in another form.

    >>> align_offsets(["ret\n", "nop\n"], ["ret [NEXT]", " nop"])[len("ret [NEXT] ")]
    4
    """
    if lines == shared:
        return range(sum(map(len, lines)) + 1)
    # Matching line by line is quicker, and is not misled by code that repeats itself.
    if len(lines) != len(shared):
        lines, shared = ["".join(lines)], ["".join(shared)]
    line_ends = (form.line_end for domain in DOMAINS.values() for form in domain.forms)
    word = regex.compile("|".join([*map(regex.escape, line_ends), r"\w+|."]), regex.DOTALL)
    offsets = []
    start = 0
    for line, shared_line in zip(lines, shared, strict=True):
        words, shared_words = word.findall(line), word.findall(shared_line)
        matches = SequenceMatcher(None, words, shared_words).get_opcodes()
        for _, first, last, shared_first, shared_last in matches:
            length = sum(map(len, words[first:last]))
            shared_length = sum(map(len, shared_words[shared_first:shared_last]))
            offsets += [start + step * shared_length // length for step in range(length)]
            start += shared_length
    return [*offsets, start]


# The ways to colour chips


def _by_token(page: Page, chips: Sequence[Chip]) -> Colours:
    """Cycle through five tones, so that neighbouring tokens differ."""
    return Colours(cycle(f"tl-tone{tone}" for tone in range(5)))


def _by_role(page: Page, chips: Sequence[Chip]) -> Colours:
    """Colour each word by its role in the domain, such as mnemonic or register."""
    roles = [(start, end, role) for start, end, role in _roles_on(page) if role != "punctuation"]
    legend = {f"tl-{role}": role for role in sorted({role for _, _, role in roles})}
    return Colours(cycle(["tl-plain"]), legend, roles)


def labels_on(page: Page) -> list[tuple[int, int, str]]:
    """Find each place where a label is defined or used: its start, its end and the label."""
    text = "".join(page.lines)
    return [
        (start, end, text[start:end]) for start, end, role in _roles_on(page) if role == "label"
    ]


def _roles_on(page: Page) -> Iterator[tuple[int, int, str]]:
    for line, line_end in zip(page.lines, accumulate(map(len, page.lines)), strict=True):
        # In some forms, a line starts with a space.
        words = line.lstrip(" ")
        offset = line_end - len(words)
        for start, end, role in domain_named(page.domain).roles(words):
            yield offset + start, offset + end, role


def _by_rarity(page: Page, chips: Sequence[Chip]) -> Colours:
    """Colour each chip by the training count of its rarest token.

    Without training counts, the id stands in: trainers number the commonest tokens first.
    """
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
