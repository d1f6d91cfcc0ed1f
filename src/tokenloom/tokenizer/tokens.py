"""The entries of a vocabulary."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, overload

if TYPE_CHECKING:
    from tokenloom.tokenizer.models.model import Model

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

    def __init__(self, model: Model) -> None:
        self._model = model
        self._ids = range(model.size)

    @property
    def bytes(self) -> list[builtins.bytes]:
        return [token.bytes for token in self]

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Token]:
        return iter(self._model.all_tokens)

    @overload
    def __getitem__(self, index: int) -> Token: ...
    @overload
    def __getitem__(self, index: slice) -> list[Token]: ...
    def __getitem__(self, index: int | slice) -> Token | list[Token]:
        if isinstance(index, slice):
            return list(map(self._model.token, self._ids[index]))
        return self._model.token(self._ids[index])
