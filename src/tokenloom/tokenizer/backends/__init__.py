"""Backends: a vocabulary together with the library that encodes by it.

A `Tokenizer` wraps one backend, and needs nothing of it but what `Backend` lists.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, overload

from tokenloom.tokenizer.ids import Ids
from tokenloom.tokenizer.merges import Merges, Unmerger
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import Spec

Kind = Literal["control", "special", "unknown", "base", "learned"]


class Token(NamedTuple):
    id: int
    bytes: builtins.bytes
    """The text that it stands for, which may be part of a character."""
    stored: str
    """Its spelling in the tokenizer's file. Empty for an id that the file leaves unused."""
    kind: Kind

    @property
    def text(self) -> str:
        r"""For reading: a byte that is only part of a character is written as `\xe7`."""
        return self.bytes.decode("utf-8", "backslashreplace")


class Tokens(Sequence[Token]):
    """A vocabulary by id. Looking up a few entries does not pay for making them all."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._ids = range(backend.size)

    @property
    def bytes(self) -> list[builtins.bytes]:
        return [token.bytes for token in self]

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Token]:
        return iter(self._backend.all_tokens)

    @overload
    def __getitem__(self, index: int) -> Token: ...
    @overload
    def __getitem__(self, index: slice) -> list[Token]: ...
    def __getitem__(self, index: int | slice) -> Token | list[Token]:
        if isinstance(index, slice):
            return list(map(self._backend.token, self._ids[index]))
        return self._backend.token(self._ids[index])


class Backend(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def spec(self) -> Spec: ...

    @property
    def pipeline(self) -> Pipeline: ...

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
    def unmerger(self) -> Unmerger:
        """Undoes the merges that make the droppable ids."""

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

    def without(self, dropped: range) -> Backend:
        """The model without the last of its droppable ids. Later ids move down."""
