"""What OpenNN's tokenizers share: a vocabulary that can be replaced, saved and fingerprinted."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

from tokenloom.compat.errors import CompatRuntimeError

Saved = Mapping[str, Any]

_FNV_START = 1469598103934665603  # OpenNN's, which is one digit short of the standard value.
_FNV_PRIME = 1099511628211


class TokenizerOperator(ABC):
    """Setters replace what they hold and never change it in place, so clones can share it."""

    PAD_TOKEN = "[PAD]"
    UNK_INDEX = 1
    START_INDEX = 2
    END_INDEX = 3

    _KIND: ClassVar[str]

    def __init__(self, reserved_tokens: Sequence[str], unk_id: int) -> None:
        self._reserved_tokens = reserved_tokens
        self._unk_id = unk_id
        self._vocabulary: Sequence[str] = ()
        self._ids: Mapping[str, int] = {}

    @abstractmethod
    def tokenize(self, text: str) -> list[str]: ...

    @abstractmethod
    def decode(self, ids: Iterable[int]) -> str: ...

    @abstractmethod
    def decode_token(self, id: int) -> bytes: ...

    @abstractmethod
    def supports_incremental_decode(self) -> bool:
        """Whether decoding id by id gives the same as decoding at once."""

    @abstractmethod
    def build_vocabulary(
        self, documents: Iterable[Iterable[str]], maximum_size: int, minimum_frequency: int
    ) -> None: ...

    @abstractmethod
    def fingerprint(self) -> int: ...

    @abstractmethod
    def _saved(self) -> Saved: ...

    @abstractmethod
    def _restore(self, saved: Saved) -> None: ...

    def encode(self, text: str) -> list[int]:
        return self._look_up(self.tokenize(text))

    def encode_sequence(self, text: str | Iterable[str], sequence_length: int) -> list[int]:
        """The ids of a text, or of a list of tokens, cut to the length. It never pads."""
        ids = self.encode(text) if isinstance(text, str) else self._look_up(text)
        return self._framed(ids)[: max(sequence_length, 0)]

    def token_to_id(self, token: str) -> int:
        return self._ids.get(token, self._unk_id)

    def id_to_token(self, id: int) -> str:
        return self._vocabulary[id] if 0 <= id < len(self._vocabulary) else ""

    def get_kind(self) -> str:
        return self._KIND

    def get_unk_id(self) -> int:
        return self._unk_id

    def get_reserved_tokens(self) -> list[str]:
        return list(self._reserved_tokens)

    def get_vocabulary(self) -> list[str]:
        return list(self._vocabulary)

    def get_vocabulary_map(self) -> dict[str, int]:
        return dict(self._ids)

    def get_vocabulary_size(self) -> int:
        return len(self._vocabulary)

    def set_vocabulary(self, tokens: Iterable[str]) -> None:
        """Take the tokens as they are, by id. Of a repeated token, the higher id is used."""
        self._vocabulary = tuple(tokens)
        self._ids = {token: id for id, token in enumerate(self._vocabulary)}
        self._unk_id = self._ids.get("[UNK]", self._unk_id)

    def clone(self) -> Self:
        return copy.copy(self)

    def to_json(self) -> dict[str, Any]:
        """OpenNN's saved form, ready for `json.dump`."""
        return {key: value for key, value in self._saved().items() if value != []}

    def from_json(self, saved: Saved | str) -> None:
        """Read what `to_json` gives, or its JSON text. After an error, nothing has changed."""
        try:
            fields = json.loads(saved) if isinstance(saved, str) else saved
        except ValueError as error:
            raise CompatRuntimeError(f"The saved tokenizer is not JSON: {error}.") from error
        if not isinstance(fields, Mapping):
            raise CompatRuntimeError("The saved tokenizer is not a JSON object.")
        draft = self.clone()
        draft._restore(fields)
        self.__dict__ = draft.__dict__

    def _look_up(self, tokens: Iterable[str]) -> list[int]:
        ids, unknown = self._ids, self._unk_id
        return [ids.get(token, unknown) for token in tokens]

    def _framed(self, ids: list[int]) -> list[int]:
        return ids


def saved_strings(saved: Saved, key: str, default: Iterable[str] = ()) -> list[str]:
    """A saved list, which may also be one string with an item on each line."""
    if key not in saved:
        return list(default)
    value = saved[key]
    if isinstance(value, str):
        return value.removesuffix("\n").split("\n") if value else []
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise CompatRuntimeError(f'"{key}" in the saved tokenizer is not a list of strings.')
    return value


def hash_of(*parts: str | int) -> int:
    """64-bit FNV-1a. A string ends in the byte 0xFF, and a number takes eight bytes."""
    state = _FNV_START
    for part in parts:
        for byte in part.encode() + b"\xff" if isinstance(part, str) else _eight_bytes(part):
            state = (state ^ byte) * _FNV_PRIME & 0xFFFF_FFFF_FFFF_FFFF
    return state


def _eight_bytes(number: int) -> bytes:
    return (number % 2**64).to_bytes(8, "little")
