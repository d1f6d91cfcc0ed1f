"""Where the lines and pages of a split lie, and how its text lines up with another split's."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import regex

if TYPE_CHECKING:
    from tokenloom.tokenizer.split import Piece, Split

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
