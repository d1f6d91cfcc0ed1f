"""Span alignment: finding which stretch of a text each token stands for.

tokenizers 1.0 gives no offsets. So each character is normalized on its own, which keeps track of
where every byte came from, and the tokens are laid along the result. A letter and its accents stay
together where normalizing changes them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from tokenloom.tokenizer.backends import Backend

# Flags come first because \X counts back over every flag before each one.
_GRAPHEME = regex.compile(r"\r|\p{Regional_Indicator}|\X")
_BLANK = re.compile(rb"(?:\s|\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2[\x80\x81].|\xe3\x80\x80)*+")
_REACH = 12
"""How many bytes a token may lie ahead, where a rule changed several characters at once."""


class Piece(NamedTuple):
    """Whole characters and their tokens. Lost text has no ids, and some tokens have no text."""

    text: str
    ids: list[int]


def find_pieces(
    backend: Backend, text: str, ids: list[int], *, plain: bool, keeps_layout: bool
) -> list[Piece]:
    """Cut a text into pieces that join to exactly `text` and `ids`.

    Args:
        backend: The backend that encoded the text.
        text: The text that was encoded.
        ids: The ids of `text`.
        plain: Whether control tokens were read as ordinary text.
        keeps_layout: Whether the tokenizer's form can restore the whitespace between tokens, so
            that it is not shown as lost.
    """
    pieces: list[Piece] = []
    start = end = first = 0
    for position, (token_start, token_end) in enumerate(token_spans(backend, text, ids, plain)):
        if token_start < end:
            end = max(end, token_end)
            continue
        gap = text[end:token_start]
        if gap == " " and position and backend.spaces_words:
            token_start = end
        elif position and keeps_layout and gap.isspace():
            end = token_start
        if position:
            pieces.append(Piece(text[start:end], ids[first:position]))
        if end < token_start:
            pieces.append(Piece(gap, []))
        start, end, first = token_start, token_end, position
    if ids:
        end = len(text) if keeps_layout and text[end:].isspace() else end
        pieces.append(Piece(text[start:end], ids[first:]))
    if end < len(text):
        pieces.append(Piece(text[end:], []))
    return pieces


def token_spans(
    backend: Backend, text: str, ids: list[int], plain: bool
) -> Iterator[tuple[int, int]]:
    """Find where each token starts and ends in `text`. Tokens that share a character overlap."""
    characters, normalized = _normalize_in_parts(backend, text)
    character_ends = np.cumsum([0, *map(len, characters)])
    byte_ends = np.cumsum([0, *map(len, normalized)])
    starts, ends = _align(b"".join(normalized), _token_bytes(backend, text, ids, plain))
    last = character_ends[np.searchsorted(byte_ends, ends, "left")]
    first = np.minimum(character_ends[np.searchsorted(byte_ends, starts, "right") - 1], last)
    return zip(first.tolist(), last.tolist(), strict=True)


def _normalize_in_parts(backend: Backend, text: str) -> tuple[Sequence[str], list[bytes]]:
    """Cut a text into the smallest parts that normalize on their own, and normalize each."""
    parts = text if text.isascii() else _GRAPHEME.findall(text)
    distinct = list({*parts, *text})
    normalized = dict(zip(distinct, backend.normalize(distinct), strict=True))
    if len(parts) < len(text):
        whole = {part for part in distinct if normalized[part] != part.encode()}
        parts = [small for part in parts for small in ([part] if part in whole else part)]
    return parts, [normalized[part] for part in parts]


def _token_bytes(backend: Backend, text: str, ids: list[int], plain: bool) -> list[bytes]:
    """Give the normalized text behind each id, that of unknown tokens included."""
    by_id = {}
    for token in map(backend.token, set(ids)):
        is_literal = token.stored in backend.reserved
        by_id[token.id] = (
            b"".join(_normalize_in_parts(backend, token.text)[1]) if is_literal else token.bytes
        )
    if backend.unknown_id not in by_id:
        return [by_id[id] for id in ids]
    unknown = iter(backend.unknown_texts(text, plain))
    literal = backend.token(backend.unknown_id).bytes
    found = [next(unknown, literal) if id == backend.unknown_id else None for id in ids]
    return [
        by_id[id] if data is None or data == literal else data
        for id, data in zip(ids, found, strict=True)
    ]


def _align(stream: bytes, tokens: list[bytes]) -> tuple[list[int], list[int]]:
    """Find the start and end of each token in `stream`, the normalized text."""
    starts, ends, at = [], [], 0
    for token in tokens:
        if stream.startswith(token, at):
            starts.append(at)
            at += len(token)
        else:
            start, at = _look_ahead(stream, at, token)
            starts.append(start)
        ends.append(at)
    return starts, ends


def _look_ahead(stream: bytes, at: int, token: bytes) -> tuple[int, int]:
    """Place a token that comes after dropped whitespace, or has a space that the text lacks."""
    word = token.lstrip(b" ")
    if not word:
        return at, at
    blank = _BLANK.match(stream, at)
    after_blank = blank.end() if blank else at
    found = stream.find(word, at, after_blank + len(word) + _REACH)
    if found < 0:
        return after_blank, after_blank
    start = found
    while start > at and found - start < len(token) - len(word) and stream[start - 1] == ord(" "):
        start -= 1
    return start, found + len(word)
