"""Counting the distinct stretches of text between seams, compiled by numba.

A regular expression is slow and most text repeats. Seams are places where the expression is
known to cut, so it needs to see each distinct stretch between two of them only once.
"""

import numpy as np
from numpy.typing import NDArray

from tokenloom.tokenizer.boundaries import Seams
from tokenloom.training.compiling import inlined, kernel

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Int64s = NDArray[np.int64]

PADDING = 8
"""Bytes that must follow the text, because it is hashed and compared eight at a time."""

# Columns of the table of stretches.
HASH, START, LENGTH, COUNT = range(4)

_LINE_FEED, _RETURN, _SPACE, _SLASH, _ZERO = b"\n\r /0"
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ALL_BITS = np.uint64(2**64 - 1)
_BATCH = 4096


@kernel
def count_stretches(
    data: Bytes, words: Words, offsets: Int64s, seams: int
) -> tuple[Bytes, Int64s, Int64s]:
    """The distinct stretches in order of first appearance, as bytes, offsets and counts.

    `offsets` bound the documents in `data`, and `words[i]` is the eight bytes from `data[i]`.
    """
    table = np.empty((_BATCH, 4), np.int64)
    slots = np.full(2 * len(table), -1, np.int32)
    found = 0
    cuts = np.empty(_BATCH, np.int64)
    for document in range(len(offsets) - 1):
        start, end = offsets[document], offsets[document + 1]
        while start < end:
            if seams == Seams.LINE_ENDS:
                made = _cut_lines(data, start, end, cuts)
            else:
                made = _cut_words(data, start, end, cuts, seams == Seams.SPACES_AND_LINE_STARTS)
            if found + made > len(table):
                table = np.concatenate((table, np.empty_like(table)))
                slots = _index(table[:found], 2 * len(table))
            found = _tally(words, start, cuts[:made], table, slots, found)
            start = cuts[made - 1]
    return _gather(data, table[:found])


@kernel
def _cut_lines(data: Bytes, start: int, end: int, cuts: Int64s) -> int:
    """Cut after line feeds, and before each group of three that a long number loses."""
    made, at, digits = 0, start, 0
    while at < end and made < len(cuts) - 2:
        byte = data[at]
        at += 1
        # Arithmetic in place of branches, which short lines full of numbers would mispredict.
        digits = (digits + 1) * int(np.uint8(byte - _ZERO) < 10)
        cuts[made] = at
        made += byte == _LINE_FEED
        if digits == 5:
            cuts[made], cuts[made + 1] = at - 5, at - 2
            made, digits = made + 2, 2
    if at == end:
        cuts[made] = end
        made += 1
    return made


@kernel
def _cut_words(data: Bytes, start: int, end: int, cuts: Int64s, keeps_line_ends: bool) -> int:
    """Cut before a run of whitespace, and before its last character, which may lead a word.

    The second cut is the one that the expressions make by looking ahead.
    """
    made, at = 0, start
    while at < end and made < len(cuts) - 2:
        if not _space_width(data, at):
            at += 1
            continue
        if not (keeps_line_ends and _is_line_end(data[at])):
            cuts[made] = at
            made += 1
        last = at
        while at < end and _space_width(data, at):
            last, at = at, at + _space_width(data, at)
        if at == end:
            break
        if not (keeps_line_ends and _is_line_end(data[last])):
            cuts[made] = last
            made += 1
        elif data[at] != _SLASH:
            cuts[made] = at
            made += 1
    if at == end:
        cuts[made] = end
        made += 1
    return made


@inlined
def _is_line_end(byte: int) -> bool:
    return byte in (_LINE_FEED, _RETURN)


@inlined
def _space_width(data: Bytes, at: int) -> int:
    """The length in bytes of the Unicode whitespace character here, or 0."""
    lead = data[at]
    if lead < 0xC2:
        return int(lead == _SPACE or 9 <= lead <= 13)
    if lead == 0xC2:
        return 2 * (data[at + 1] in (0x85, 0xA0))
    if not 0xE1 <= lead <= 0xE3:
        return 0
    code = (lead & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
    return 3 * int(
        0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
    )


@kernel
def _tally(
    words: Words, start: int, cuts: Int64s, table: Int64s, slots: NDArray[np.int32], found: int
) -> int:
    for end in cuts:
        length = end - start
        if length <= 0:
            continue
        code = _hash(words, start, length)
        slot = code & (len(slots) - 1)
        while slots[slot] >= 0:
            row = slots[slot]
            if (
                table[row, HASH] == code
                and table[row, LENGTH] == length
                and (length <= 8 or _same(words, table[row, START], start, length))
            ):
                table[row, COUNT] += 1
                break
            slot = (slot + 1) & (len(slots) - 1)
        else:
            slots[slot] = found
            table[found, HASH], table[found, START] = code, start
            table[found, LENGTH], table[found, COUNT] = length, 1
            found += 1
        start = end
    return found


@inlined
def _word(words: Words, at: int, remaining: int) -> np.uint64:
    return np.uint64(words[at] & _ALL_BITS >> np.uint64(8 * max(0, 8 - remaining)))


@inlined
def _hash(words: Words, start: int, length: int) -> int:
    """Each step can be undone, so stretches of one length up to eight bytes never collide."""
    code = np.uint64(length) << np.uint64(56)
    for done in range(0, length, 8):
        code = (code ^ _word(words, start + done, length - done)) * _ODD
        code ^= code >> np.uint64(32)
    return int(np.int64(code))


@inlined
def _same(words: Words, one: int, other: int, length: int) -> bool:
    for done in range(0, length, 8):
        if _word(words, one + done, length - done) != _word(words, other + done, length - done):
            return False
    return True


@kernel
def _index(table: Int64s, size: int) -> NDArray[np.int32]:
    slots = np.full(size, -1, np.int32)
    for row in range(len(table)):
        slot = table[row, HASH] & (size - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        slots[slot] = row
    return slots


@kernel
def _gather(data: Bytes, table: Int64s) -> tuple[Bytes, Int64s, Int64s]:
    offsets = np.zeros(len(table) + 1, np.int64)
    counts = np.empty(len(table), np.int64)
    for row in range(len(table)):
        offsets[row + 1], counts[row] = offsets[row] + table[row, LENGTH], table[row, COUNT]
    gathered = np.empty(offsets[-1], np.uint8)
    for row in range(len(table)):
        for at in range(table[row, LENGTH]):
            gathered[offsets[row] + at] = data[table[row, START] + at]
    return gathered, offsets, counts
