"""What `Tokenizer` needs of a model."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tokenloom.tokenizer.encoded import Ids
from tokenloom.tokenizer.specs import Spec
from tokenloom.tokenizer.tokens import Token

Merges = Mapping[int, tuple[int, int]]


class Model(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def spec(self) -> Spec: ...

    @property
    def sentencepiece(self) -> bytes | None:
        """The `.model` file, if sentencepiece is the engine."""

    @property
    def reserved(self) -> Mapping[str, int]:
        """The ids of the control, special and unknown tokens, by spelling."""

    @property
    def unknown_id(self) -> int | None: ...

    @property
    def merges(self) -> Merges: ...

    @property
    def droppable(self) -> range:
        """The ids that can be dropped, last first, as if training had stopped earlier."""

    @property
    def spaces_words(self) -> bool:
        """Whether decoding puts a space between words, so that no token needs to hold it."""

    @property
    def is_byte_level_bpe(self) -> bool: ...

    @property
    def all_tokens(self) -> list[Token]: ...

    def token(self, id: int) -> Token: ...

    def encode(self, text: str, plain: bool) -> list[int]: ...

    def encode_batch(self, texts: list[str], plain: bool) -> list[Ids]: ...

    def decode(self, ids: Ids) -> str: ...

    def normalize(self, characters: list[str]) -> list[bytes]:
        """What the vocabulary gets to see of each character."""

    def unknown_texts(self, text: str, plain: bool) -> list[bytes]:
        """The normalised text behind each unknown token of `text`."""

    def without(self, dropped: range) -> Model:
        """The model without the last of its droppable ids. Later ids move down."""


def last_merges(merges: Merges) -> range:
    """The closing run of merges with consecutive ids, if none of them is used before it is made.

    >>> last_merges({3: (0, 1), 5: (3, 2), 6: (5, 5)})
    range(5, 7)
    """
    made = np.fromiter(merges, np.int64)
    if not len(made) or (np.diff(made) < 0).any():
        return range(0)
    first = made[np.flatnonzero(np.diff(made, prepend=-2) > 1)[-1]]
    parts = parts_of(merges)
    is_early = (made[:, None] <= parts) & (parts <= made[-1])
    return range(0) if is_early.any() else range(first, made[-1] + 1)


def parts_of(merges: Merges) -> NDArray[np.int64]:
    """A row with the two parts of each merge."""
    return np.fromiter(chain.from_iterable(merges.values()), np.int64).reshape(-1, 2)
