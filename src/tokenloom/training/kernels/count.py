"""Counting the distinct stretches of text between seams, compiled by numba.

A regular expression is slow and most text repeats. Seams are places where the expression is
known to cut, so it needs to see each distinct stretch between two of them only once.
"""

import numpy as np
from numpy.typing import NDArray

from tokenloom.tokenizer.boundaries import Seams
from tokenloom.training.kernels import inlined, kernel

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]

PADDING = 8
"""How many bytes must follow the text, because it is hashed and compared eight at a time."""

# Columns of `table`, a row for each distinct stretch. Their bytes lie end to end in `kept`.
HASH, END, COUNT = range(3)

_LINE_FEED, _RETURN, _SPACE, _SLASH, _ZERO = b"\n\r /0"
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ALL_BITS = np.uint64(2**64 - 1)
_BATCH = 4096
_ROWS_AT_FIRST = 1 << 18


def count_stretches(data: Bytes, offsets: Int64s, seams: int) -> tuple[Bytes, Int64s, Int64s]:
    """Count the distinct stretches between seams.

    Args:
        data: The documents' bytes end to end, followed by `PADDING` more.
        offsets: The bounds of the documents in `data`.
        seams: The kind of seam to cut at, as the value of a `Seams`.

    Returns:
        The stretches in order of first appearance, as their bytes, offsets and counts.
    """
    # The system lends memory only as it is touched, so there can be room for the worst case.
    kept = np.empty(len(data), np.uint8)
    table = np.empty((min(len(data), _ROWS_AT_FIRST) + _BATCH, 3), np.int64)
    table = _count(data, _words_of(data), offsets, seams, _words_of(kept), table)
    ends = np.append(0, table[:, END])
    return kept[: ends[-1]].copy(), ends, table[:, COUNT].copy()


def _words_of(data: Bytes) -> Words:
    """Make a view in which entry `i` is the eight bytes from `data[i]`, as one machine word."""
    return np.ndarray(len(data) - PADDING + 1, np.uint64, data, strides=(1,))


@kernel
def _count(
    data: Bytes, words: Words, offsets: Int64s, seams: int, kept: Words, table: Int64s
) -> Int64s:
    """Cut the documents a batch of seams at a time, and give the filled rows of `table`."""
    slots = np.full(16 * _BATCH, -1, np.int32)
    cuts = np.empty(_BATCH, np.int64)
    found = int(np.int64(0))  # For a literal, numba would compile `_tally` twice.
    for document in range(len(offsets) - 1):
        start, end = offsets[document], offsets[document + 1]
        while start < end:
            if seams in (Seams.LINE_ENDS, Seams.WHOLE_LINES):
                made = _cut_lines(data, start, end, cuts, seams == Seams.LINE_ENDS)
            else:
                made = _cut_words(data, start, end, cuts, seams == Seams.SPACES_AND_LINE_STARTS)
            if found + made > len(table):
                table = np.concatenate((table, np.empty_like(table)))
            if 2 * (found + made) > len(slots):
                slots = _index(table[:found], 4 * len(slots))
            for cut in range(made):
                if start < cuts[cut]:
                    found = _tally(words, start, cuts[cut] - start, kept, table, slots, found)
                    start = cuts[cut]
    return table[:found]


@inlined
def _cut_lines(data: Bytes, start: int, end: int, cuts: Int64s, cuts_numbers: bool) -> int:
    """Cut after line feeds and, with `cuts_numbers`, around each three digits of a long number.

    It writes offsets into `cuts`, and gives how many there are.
    """
    made, at, digits = 0, start, 0
    while at < end and made < len(cuts) - 2:
        byte = data[at]
        at += 1
        # Arithmetic in place of branches, which short lines full of numbers would mispredict.
        digits = (digits + 1) * int(np.uint8(byte - _ZERO) < 10)
        cuts[made] = at
        made += byte == _LINE_FEED
        if digits == 5 and cuts_numbers:
            cuts[made], cuts[made + 1] = at - 5, at - 2
            made, digits = made + 2, 2
    if at == end:
        cuts[made] = end
        made += 1
    return made


@inlined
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
    """Give the length in bytes of the Unicode whitespace character at `at`, or 0."""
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


@inlined
def _tally(
    words: Words, start: int, length: int, kept: Words, table: Int64s, slots: Int32s, found: int
) -> int:
    """Count one stretch, and give the number of distinct ones so far."""
    code = _hash(words, start, length)
    slot = code & (len(slots) - 1)
    while slots[slot] >= 0:
        row = slots[slot]
        if table[row, HASH] == code and _is_kept_at(row, table, kept, words, start, length):
            table[row, COUNT] += 1
            return found
        slot = (slot + 1) & (len(slots) - 1)
    used = _start_of(found, table)
    for done in range(0, length, 8):
        kept[used + done] = words[start + done]
    slots[slot] = found
    table[found, HASH], table[found, END], table[found, COUNT] = code, used + length, 1
    return found + 1


@inlined
def _start_of(row: int, table: Int64s) -> int:
    return int(table[row - 1, END]) if row else 0


@inlined
def _word(words: Words, at: int, remaining: int) -> np.uint64:
    """Read the eight bytes from `at`, with any beyond the `remaining` ones set to zero."""
    return np.uint64(words[at] & _ALL_BITS >> np.uint64(8 * max(0, 8 - remaining)))


@inlined
def _hash(words: Words, start: int, length: int) -> int:
    """Hash a stretch.

    Each step can be undone, so stretches of one length up to eight bytes never collide.
    """
    code = np.uint64(length) << np.uint64(56)
    for done in range(0, length, 8):
        code = (code ^ _word(words, start + done, length - done)) * _ODD
        code ^= code >> np.uint64(32)
    return int(np.int64(code))


@inlined
def _is_kept_at(
    row: int, table: Int64s, kept: Words, words: Words, start: int, length: int
) -> bool:
    """Say whether a row with the same hash holds this very stretch."""
    there = _start_of(row, table)
    if table[row, END] - there != length:
        return False
    for done in range(0, length if length > 8 else 0, 8):
        if _word(kept, there + done, length - done) != _word(words, start + done, length - done):
            return False
    return True


@kernel
def _index(table: Int64s, size: int) -> Int32s:
    """Build a hash table of `size` slots for the rows of `table`."""
    slots = np.full(size, -1, np.int32)
    for row in range(len(table)):
        slot = table[row, HASH] & (size - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        slots[slot] = row
    return slots
