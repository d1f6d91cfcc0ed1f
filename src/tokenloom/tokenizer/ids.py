"""Token ids: holding those of many texts, parsing typed ones, and checking a call's input."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import index
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from tokenloom.errors import TokenloomError

Ids = NDArray[np.integer[Any]]

_NOT_IDS = "decode takes one flat list of whole numbers."
_WRAPPING = re.compile(r"\b(?:dtype|device)=[^,)]*|\b(?:tensor|array|np\.u?int\d+)\(|[,;()]")
_INNERMOST_LIST = re.compile(r"\[([^][]*)\]")
_ID = re.compile(r"-?[0-9]{1,18}")


class Encoded(Sequence[Ids]):
    """The ids of a batch of texts: a sequence with an integer array for each text.

    >>> encoded = Encoded([np.array([5, 6]), np.array([7])])
    >>> encoded.ids.tolist(), encoded.offsets.tolist()
    ([5, 6, 7], [0, 2, 3])
    """

    def __init__(self, arrays: list[Ids]) -> None:
        self._arrays = arrays

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        """The ids of all the texts, end to end."""
        return np.concatenate([np.empty(0, np.int64), *self._arrays])

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Where each text's ids start: text `i` has `ids[offsets[i]:offsets[i + 1]]`."""
        return np.cumsum([0, *map(len, self._arrays)], dtype=np.int64)

    def __len__(self) -> int:
        return len(self._arrays)

    def __iter__(self) -> Iterator[Ids]:
        return iter(self._arrays)

    @overload
    def __getitem__(self, index: int) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> list[Ids]: ...
    def __getitem__(self, index: int | slice) -> Ids | list[Ids]:
        return self._arrays[index]

    def __repr__(self) -> str:
        return f"<Encoded: {len(self):,} texts, {self.offsets[-1]:,} tokens>"


def parse_ids(typed: str) -> list[list[int]]:
    r"""Parse typed or pasted ids, such as a printed tensor, into a list for each sample.

    A sample is a line of ids, or a list in brackets however many lines it takes.

    >>> parse_ids("5 6\n7, 8\n"), parse_ids("tensor([[5,\n 6], [7, 8]], device='cuda:0')")
    ([[5, 6], [7, 8]], [[5, 6], [7, 8]])
    """
    samples: list[str] = []
    for position, part in enumerate(_INNERMOST_LIST.split(_WRAPPING.sub(" ", typed))):
        samples += [part] if position % 2 else part.splitlines()
    rows = [row for sample in samples if (row := re.findall(r"[^][\s]+", sample))]
    for number, row in enumerate(rows, start=1):
        if wrong := next((word for word in row if not _ID.fullmatch(word)), None):
            where = f"In sample {number:,}, " * (len(rows) > 1)
            raise TokenloomError(
                f'{where}"{wrong[:40]}" is not an id. Give whole numbers, with spaces or commas '
                "between them."
            )
    return [list(map(int, row)) for row in rows]


# Checking what is passed to encode and decode


@contextmanager
def naming_bad_texts(texts: Sequence[str]) -> Iterator[None]:
    """Wrap an encoding call, so that its error names any text that cannot be encoded.

    The libraries fail on a whole batch and do not say which text is at fault.
    """
    # tokenizers would take a list of two strings for a pair, and join them.
    if not set(map(type, texts)) <= {str}:
        refuse_bad_texts(texts)
    try:
        yield
    except Exception:
        refuse_bad_texts(texts)
        raise


def refuse_bad_texts(texts: Sequence[object]) -> None:
    """Raise an error for the first text that is not a string, or that holds a lone surrogate."""

    def place(number: int) -> str:
        return "The text" if len(texts) == 1 else f"Text {number:,} of {len(texts):,}"

    for number, text in enumerate(texts, start=1):
        if not isinstance(text, str):
            raise TokenloomError(
                f"is of type {type(text).__name__}, not a string.", place=place(number)
            )
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise TokenloomError(
                f"has half a character (U+{ord(text[error.start]):04X}, a lone "
                f"surrogate) at position {error.start:,}. Remove it, or read the source in its "
                "real encoding.",
                place=place(number),
            ) from error


def checked_ids(ids: Iterable[int] | Ids, name: str, vocab_size: int) -> Ids:
    """Convert ids to a flat array, or raise if one is not in the tokenizer called `name`."""
    try:
        array = (
            np.asarray(ids) if hasattr(ids, "__array__") else np.array([*map(index, ids)], object)
        )
    except TypeError as error:
        raise TokenloomError(_NOT_IDS) from error
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iuO"):
        raise TokenloomError(_NOT_IDS)
    if (missing := array[(array < 0) | (array >= vocab_size)]).size:
        raise TokenloomError(
            f"has no id {missing[0]}. Its ids run from 0 to {vocab_size - 1}.", place=name
        )
    return array.astype(np.int64, copy=False)
