"""Which stretch of a text each token stands for.

tokenizers 1.0 gives no offsets. So each character is normalised on its own, which keeps track of
where every byte came from, and the tokens are laid along the result. A letter and its accents stay
together where normalising changes them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import regex

from tokenloom.tokenizer.backends import Backend

if TYPE_CHECKING:
    pass


class Piece(NamedTuple):
    """Whole characters and their tokens. Lost text has no ids, and some tokens have no text."""

    text: str
    ids: list[int]


# Flags come first because \X counts back over every flag before each one.
_GRAPHEME = regex.compile(r"\r|\p{Regional_Indicator}|\X")
_BLANK = re.compile(rb"(?:\s|\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2[\x80\x81].|\xe3\x80\x80)*+")
_REACH = 12
"""How many bytes a token may lie ahead, where a rule changed several characters at once."""


def find_pieces(
    backend: Backend, text: str, ids: list[int], *, plain: bool, keeps_layout: bool
) -> list[Piece]:
    """Pieces that join to exactly `text` and `ids`.

    With `keeps_layout`, whitespace between tokens can be restored, so it is not shown as lost.
    """
    pieces: list[Piece] = []
    start = end = first = 0
    for place, (begins, ends) in enumerate(_spans(backend, text, ids, plain)):
        if begins < end:
            end = max(end, ends)
            continue
        gap = text[end:begins]
        if gap == " " and place and backend.spaces_words:
            begins = end
        elif place and keeps_layout and gap.isspace():
            end = begins
        if place:
            pieces.append(Piece(text[start:end], ids[first:place]))
        if end < begins:
            pieces.append(Piece(gap, []))
        start, end, first = begins, ends, place
    if ids:
        end = len(text) if keeps_layout and text[end:].isspace() else end
        pieces.append(Piece(text[start:end], ids[first:]))
    if end < len(text):
        pieces.append(Piece(text[end:], []))
    return pieces


def _spans(backend: Backend, text: str, ids: list[int], plain: bool) -> Iterator[tuple[int, int]]:
    """Where each token starts and ends. Tokens that share a character overlap."""
    characters, normalized = _normalized(backend, text)
    character_ends = np.cumsum([0, *map(len, characters)])
    byte_ends = np.cumsum([0, *map(len, normalized)])
    starts, ends = _lay_along(b"".join(normalized), _surfaces(backend, text, ids, plain))
    last = character_ends[np.searchsorted(byte_ends, ends, "left")]
    first = np.minimum(character_ends[np.searchsorted(byte_ends, starts, "right") - 1], last)
    return zip(first.tolist(), last.tolist(), strict=True)


def _normalized(backend: Backend, text: str) -> tuple[Sequence[str], list[bytes]]:
    """The text in the smallest parts that normalise on their own, and what each becomes."""
    parts = text if text.isascii() else _GRAPHEME.findall(text)
    distinct = list({*parts, *text})
    seen = dict(zip(distinct, backend.normalize(distinct), strict=True))
    if len(parts) < len(text):
        whole = {part for part in distinct if seen[part] != part.encode()}
        parts = [small for part in parts for small in ([part] if part in whole else part)]
    return parts, [seen[part] for part in parts]


def _surfaces(backend: Backend, text: str, ids: list[int], plain: bool) -> list[bytes]:
    """The normalised text of each token."""
    surfaces = {}
    for token in map(backend.token, set(ids)):
        is_literal = token.stored in backend.reserved
        surfaces[token.id] = (
            b"".join(_normalized(backend, token.text)[1]) if is_literal else token.bytes
        )
    if backend.unknown_id not in surfaces:
        return [surfaces[id] for id in ids]
    unknown = iter(backend.unknown_texts(text, plain))
    literal = backend.token(backend.unknown_id).bytes
    found = [next(unknown, literal) if id == backend.unknown_id else None for id in ids]
    return [
        surfaces[id] if data is None or data == literal else data
        for id, data in zip(ids, found, strict=True)
    ]


def _lay_along(stream: bytes, surfaces: list[bytes]) -> tuple[list[int], list[int]]:
    starts, ends, at = [], [], 0
    for surface in surfaces:
        if stream.startswith(surface, at):
            starts.append(at)
            at += len(surface)
        else:
            start, at = _look_ahead(stream, at, surface)
            starts.append(start)
        ends.append(at)
    return starts, ends


def _look_ahead(stream: bytes, at: int, surface: bytes) -> tuple[int, int]:
    """Place a token that comes after dropped whitespace, or has a space that the text lacks."""
    word = surface.lstrip(b" ")
    if not word:
        return at, at
    blank = _BLANK.match(stream, at)
    solid = blank.end() if blank else at
    found = stream.find(word, at, solid + len(word) + _REACH)
    if found < 0:
        return solid, solid
    start = found
    while start > at and found - start < len(surface) - len(word) and stream[start - 1] == ord(" "):
        start -= 1
    return start, found + len(word)
