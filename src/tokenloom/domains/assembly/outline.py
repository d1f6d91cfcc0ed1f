"""A function's outline: its mnemonics in order, which no address and no preparation changes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_WORD = 8


def outline(texts: Sequence[bytes]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    r"""Give a number for each instruction of prepared texts, and where each text's numbers start.

    The number is the first eight bytes of the mnemonic.

    >>> numbers, offsets = outline([b"je 7\nret\n", b"je L0\nL0 :\nret\n"])
    >>> offsets.tolist(), numbers[:2].tolist() == numbers[2:].tolist()
    ([0, 2, 4], True)
    """
    data = np.frombuffer(b"".join([b"\n", *texts, b" " * _WORD]), np.uint8)
    line_ends = np.flatnonzero(data == ord("\n"))
    is_label = (data[line_ends[1:] - 1] == ord(":")) & (data[line_ends[:-1] + 1] == ord("L"))
    starts = line_ends[:-1][~is_label] + 1
    words = np.ndarray(len(data) - _WORD + 1, "<u8", data, strides=1)[starts]
    blanks = (words.view(np.uint8) <= ord(" ")).view("<u8")
    # The bits below the lowest one that is set cover the bytes before the first blank.
    mnemonics = words & ~blanks & (blanks - np.uint64(1))
    return mnemonics, np.searchsorted(starts, np.cumsum([1, *map(len, texts)]))
