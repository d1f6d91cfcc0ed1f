"""How a tokenizer, and any one of its tokens, is drawn."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, cycle, pairwise
from typing import TYPE_CHECKING, NamedTuple

import regex

from tokenloom.domains import domain_named
from tokenloom.tokenizer.ids import checked_ids
from tokenloom.views.html import Drawing, Node, card, card_html, fields_html, standalone, tree_html
from tokenloom.views.tokens import Chip

if TYPE_CHECKING:
    from tokenloom.tokenizer import Tokenizer
    from tokenloom.tokenizer.spans import Piece
    from tokenloom.tokenizer.split import Split


_DEEPEST_TREE = 40


def tokenizer_html(tokenizer: Tokenizer) -> str:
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


def draw_token(tokenizer: Tokenizer, token_id: int) -> Drawing:
    """For a notebook: a token's bytes, stored form and count, and the merges that built it."""
    return Drawing(standalone(token_html(tokenizer, token_id)))


def token_html(tokenizer: Tokenizer, token_id: int) -> str:
    checked_ids([token_id], tokenizer.name, tokenizer.vocab_size)
    token, counts = tokenizer.tokens[token_id], tokenizer.facts.token_counts
    fields = {"bytes": token.bytes.hex(" "), "stored form": token.stored}
    if counts:
        fields["training count"] = f"{counts[token_id]:,}"
    body = tree_html(_node(tokenizer, token_id, _DEEPEST_TREE)) + fields_html(fields)
    return card_html(f"Token {token_id}", body, kind=token.kind)


def _node(tokenizer: Tokenizer, token_id: int, depth: int) -> Node:
    parts = tokenizer.merges.get(token_id, ()) if depth else ()
    nodes = tuple(_node(tokenizer, part, depth - 1) for part in parts)
    return Node(token_id, tokenizer.tokens[token_id].text, nodes)


PAGE_CHARACTERS = 4000

_LINE_END = regex.compile(r"\n")
_UNDERTALE_LINE_END = regex.compile(r"\n| \[NEXT\]")
_WORD = regex.compile(r" \[NEXT\]|\w+|.", regex.DOTALL)


class Page(NamedTuple):
    pieces: Sequence[Piece]
    lines: list[str]
    first_line: int


def page_count(split: Split) -> int:
    return max(1, -(-len(split.text) // PAGE_CHARACTERS))


def _line_ends(split: Split, text: str) -> list[int]:
    """The offset after each line of `text`, a part of the split's."""
    pattern = _UNDERTALE_LINE_END if split.tokenizer.facts.form == "undertale" else _LINE_END
    ends = [match.end() for match in pattern.finditer(text)]
    return ends if ends and ends[-1] == len(text) else [*ends, len(text)]


def pages_of(splits: Sequence[Split], number: int) -> list[Page]:
    """The same page of each split. Pages are cut in the first one's text, at line ends if near."""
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
        pages.append(Page(pieces, lines, first_line))
    return pages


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
    places = []
    start = 0
    for line, shared_line in zip(lines, shared, strict=True):
        words, shared_words = _WORD.findall(line), _WORD.findall(shared_line)
        matches = SequenceMatcher(None, words, shared_words).get_opcodes()
        for _, first, last, shared_first, shared_last in matches:
            length = sum(map(len, words[first:last]))
            shared_length = sum(map(len, shared_words[shared_first:shared_last]))
            places += [start + step * shared_length // length for step in range(length)]
            start += shared_length
    return [*places, start]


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
