"""Plain messages for texts and ids that the libraries would fail on obscurely."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import index

import numpy as np

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.encoded import Ids

_NOT_IDS = "decode takes one flat list of whole numbers."


@contextmanager
def naming_bad_texts(texts: Sequence[str]) -> Iterator[None]:
    """The libraries fail on a whole batch and do not say which text is at fault."""
    # tokenizers would take a list of two strings for a pair, and join them.
    if not set(map(type, texts)) <= {str}:
        refuse_bad_texts(texts)
    try:
        yield
    except Exception:
        refuse_bad_texts(texts)
        raise


def refuse_bad_texts(texts: Sequence[object]) -> None:
    def place(number: int) -> str:
        return "The text" if len(texts) == 1 else f"Text {number:,} of {len(texts):,}"

    for number, text in enumerate(texts, start=1):
        if not isinstance(text, str):
            raise TokenloomError(f"{place(number)} is of type {type(text).__name__}, not a string.")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise TokenloomError(
                f"{place(number)} has half a character (U+{ord(text[error.start]):04X}, a lone "
                f"surrogate) at position {error.start:,}. Remove it, or read the source in its "
                "real encoding."
            ) from error


def checked_ids(ids: Iterable[int] | Ids, name: str, vocab_size: int) -> Ids:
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
            f"{name} has no id {missing[0]}. Its ids run from 0 to {vocab_size - 1}."
        )
    return array.astype(np.int64, copy=False)
