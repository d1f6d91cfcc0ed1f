"""OpenNN's tokenizers. Each BPE id is the one in its files plus one, and id 0 is `[PAD]`."""

import copy
import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain
from operator import xor
from pathlib import Path
from typing import Any, ClassVar, Self

import regex

from tokenloom.atomic import AnyPath
from tokenloom.compat import CompatRuntimeError
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.backends.huggingface import Engine
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.tokenizer.formats import gpt2
from tokenloom.tokenizer.formats.format import read_lines, spec_from_merges
from tokenloom.tokenizer.formats.opennn import SPECIAL_FILE, read_special_tokens
from tokenloom.tokenizer.pipeline import NFC
from tokenloom.tokenizer.spec import ALPHABET, Step, to_bytes

__all__ = ["BytePairTokenizer", "Qwen3Tokenizer", "TokenizerOperator", "WordLevelTokenizer"]

Saved = Mapping[str, Any]
"""A tokenizer in OpenNN's saved form: a JSON object."""

_FNV_START = 1469598103934665603  # OpenNN's, which is one digit short of the standard value.
_FNV_PRIME = 1099511628211
_WORD_OR_MARK = re.compile(r"[A-Za-z0-9]+|[!-~]")
_OUTSIDE_ALPHABET = regex.compile(f"[^{regex.escape(ALPHABET)}]")


class TokenizerOperator(ABC):
    """The base of OpenNN's tokenizers: a vocabulary, and the lookups in it.

    Setters replace an attribute and never change it in place, so clones can share their data.
    """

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
        """Say whether decoding id by id gives the same as decoding all at once."""

    @abstractmethod
    def build_vocabulary(
        self, documents: Iterable[Iterable[str]], maximum_size: int, minimum_frequency: int
    ) -> None: ...

    @abstractmethod
    def fingerprint(self) -> int:
        """Hash the tokenizer's contents to 64 bits, as OpenNN does."""

    @abstractmethod
    def _saved(self) -> Saved:
        """Give the fields of the saved form."""

    @abstractmethod
    def _restore(self, saved: Saved) -> None:
        """Take over the fields of a saved form."""

    def encode(self, text: str) -> list[int]:
        return self._look_up(self.tokenize(text))

    def encode_sequence(self, text: str | Iterable[str], sequence_length: int) -> list[int]:
        """Encode a text or a list of tokens, and cut the ids to the length. It never pads."""
        ids = self.encode(text) if isinstance(text, str) else self._look_up(text)
        return self._framed(ids)[: max(sequence_length, 0)]

    def token_to_id(self, token: str) -> int:
        return self._ids.get(token, self._unk_id)

    def id_to_token(self, id: int) -> str:
        """Give the token with this id, or an empty string if there is none."""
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
        """Replace the vocabulary with tokens in id order. A repeated token gets its higher id."""
        self._vocabulary = tuple(tokens)
        self._ids = {token: id for id, token in enumerate(self._vocabulary)}
        self._unk_id = self._ids.get("[UNK]", self._unk_id)

    def clone(self) -> Self:
        return copy.copy(self)

    def to_json(self) -> dict[str, Any]:
        """Give OpenNN's saved form, ready for `json.dump`."""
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
        """Add the start and end ids, if this kind of tokenizer has them."""
        return ids


class WordLevelTokenizer(TokenizerOperator):
    """A vocabulary of lower-cased ASCII words and punctuation marks.

    >>> tokenizer = WordLevelTokenizer()
    >>> tokenizer.build_vocabulary([tokenizer.tokenize("Warp, weft")], 100, 1)
    >>> tokenizer.decode(tokenizer.encode_sequence("warp and weft", 10))
    '[START] warp [UNK] weft [END]'
    """

    _KIND = "WordLevel"

    def __init__(self) -> None:
        super().__init__((self.PAD_TOKEN, "[UNK]", "[START]", "[END]"), self.UNK_INDEX)
        self._start_id = self.START_INDEX
        self._end_id = self.END_INDEX

    def tokenize(self, text: str) -> list[str]:
        return [token.lower() for token in _WORD_OR_MARK.findall(text)]

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self._vocabulary[id] for id in ids if 0 < id < len(self._vocabulary))

    def decode_token(self, id: int) -> bytes:
        return self.decode([id]).encode()

    def supports_incremental_decode(self) -> bool:
        return False

    def build_vocabulary(
        self, documents: Iterable[Iterable[str]], maximum_size: int, minimum_frequency: int
    ) -> None:
        """Build the vocabulary from lists of tokens: reserved ones, then the most frequent."""
        counts = Counter(chain.from_iterable(documents))
        frequent = {token for token, count in counts.items() if count >= minimum_frequency}
        ranked = sorted(frequent - {*self._reserved_tokens}, key=lambda t: (-counts[t], t))
        room = max(maximum_size - len(self._reserved_tokens), 0)
        self.set_vocabulary([*self._reserved_tokens, *ranked[:room]])

    def fingerprint(self) -> int:
        ids = (self._unk_id, self._start_id, self._end_id)
        return _hash_of(self._KIND, *self._vocabulary, *self._reserved_tokens, *ids)

    def _framed(self, ids: list[int]) -> list[int]:
        return [self._start_id, *ids, self._end_id]

    def _saved(self) -> Saved:
        return {
            "Vocabulary": self.get_vocabulary(),
            "ReservedTokens": self.get_reserved_tokens(),
            "UnknownTokenId": self._unk_id,
            "StartTokenId": self._start_id,
            "EndTokenId": self._end_id,
        }

    def _restore(self, saved: Saved) -> None:
        self.set_vocabulary(_saved_strings(saved, "Vocabulary", self._vocabulary))
        self._reserved_tokens = tuple(
            _saved_strings(saved, "ReservedTokens", self._reserved_tokens)
        )
        self._unk_id = _saved_id(saved, "UnknownTokenId", self._unk_id)
        self._start_id = _saved_id(saved, "StartTokenId", self._start_id)
        self._end_id = _saved_id(saved, "EndTokenId", self._end_id)


class BytePairTokenizer(TokenizerOperator):
    """A byte-level BPE that cuts text as GPT-2 does.

    >>> tokenizer = BytePairTokenizer()
    >>> tokenizer.from_json({"Vocabulary": ["[PAD]", "a", "b", "ab"], "Merges": ["a b"]})
    >>> tokenizer.tokenize("aba c"), tokenizer.encode("aba c")
    (['ab', 'a', 'Ġ', 'c'], [3, 1, 0, 0])
    """

    _KIND = "BytePair"
    _PATTERN: ClassVar[str] = BOUNDARIES["gpt2"].pattern
    _NORMALIZERS: ClassVar[tuple[Step, ...]] = ()

    def __init__(
        self, vocabulary_json: AnyPath | None = None, merges_txt: AnyPath | None = None
    ) -> None:
        super().__init__((self.PAD_TOKEN,), unk_id=0)
        self._ranks: Mapping[str, int] = {}
        self._special_ids: Mapping[str, int] = {}
        self._compiled: tuple[Engine, list[str]] | None = None
        self._token_bytes: dict[int, bytes] = {}
        if vocabulary_json is not None and merges_txt is not None:
            self.load(vocabulary_json, merges_txt)
        elif vocabulary_json is not None or merges_txt is not None:
            raise TypeError("Give both vocabulary_json and merges_txt, or neither.")

    def load(
        self,
        vocabulary_json: AnyPath,
        merges_txt: AnyPath,
        special_tokens_tsv: AnyPath | None = None,
    ) -> None:
        """Replace the vocabulary, merges and special tokens. After an error, all is unchanged."""
        try:
            vocab = gpt2.read_vocabulary(_existing(vocabulary_json, "vocab.json"))
            merges = read_lines(_existing(merges_txt, "merges.txt"))
            special = {}
            if special_tokens_tsv is not None:
                table = _existing(special_tokens_tsv, "special tokens")
                special = read_special_tokens(table, vocab)
        except TokenloomError as error:
            raise CompatRuntimeError(error) from error
        by_id = {id: token for token, id in [*vocab.items(), *special.items()]}
        size = max(by_id, default=-1) + 1
        self.set_vocabulary([self.PAD_TOKEN, *(by_id.get(id, "") for id in range(size))])
        self.set_merges(merges)
        self.set_special_tokens(special)

    def tokenize(self, text: str) -> list[str]:
        """Split text into tokens in the byte alphabet. They need not be in the vocabulary."""
        engine, tokens = self._compiled = self._compiled or self._compile()
        return [tokens[id] for id in engine.encode(text)]

    def pre_tokenize(self, text: str) -> list[str]:
        """Cut text into the chunks that merges stay within."""
        return regex.findall(self._PATTERN, text)

    def decode(self, ids: Iterable[int]) -> str:
        """Decode ids, without special tokens. A character that is cut short becomes U+FFFD."""
        return self._bytes_of(ids).decode(errors="replace")

    def decode_token(self, id: int) -> bytes:
        return self._bytes_of([id])

    def supports_incremental_decode(self) -> bool:
        return True

    def build_vocabulary(
        self, documents: Iterable[Iterable[str]], maximum_size: int, minimum_frequency: int
    ) -> None:
        """Do nothing, as in OpenNN. Train with `tokenloom.train` and export as `opennn`."""

    def set_vocabulary(self, tokens: Iterable[str]) -> None:
        super().set_vocabulary(tokens)
        self.set_special_tokens(())

    def get_merges(self) -> list[str]:
        return list(self._ranks)

    def set_merges(self, lines: Iterable[str]) -> None:
        """Replace the merges with `left right` lines, highest priority first."""
        lines = [line.removesuffix("\r") for line in lines]
        merges = set(map(" ".join, gpt2.parse_merges(lines)))
        # A repeated merge still uses up a rank, which shows in the fingerprint.
        ranks: dict[str, int] = {}
        for rank, merge in enumerate(filter(merges.__contains__, lines)):
            ranks.setdefault(merge, rank)
        self._ranks, self._compiled = ranks, None

    def set_special_tokens(self, tokens: Iterable[str]) -> None:
        """Choose the tokens that are never split. Each must be in the vocabulary."""
        longest_first = sorted(filter(None, tokens), key=lambda token: -len(token.encode()))
        if missing := [token for token in longest_first if token not in self._ids]:
            raise CompatRuntimeError(
                f"BytePairTokenizer: special token is missing from the vocabulary: {missing[0]}"
            )
        self._special_ids = {token: self._ids[token] for token in longest_first}
        self._compiled, self._token_bytes = None, {}

    def get_special_token_id(self, token: str) -> int:
        """Give a special token's id, or -1 if the token is not special."""
        return self._special_ids.get(token, -1)

    def fingerprint(self) -> int:
        merges = reduce(xor, (_hash_of(merge, rank) for merge, rank in self._ranks.items()), 0)
        return _hash_of(self._KIND, *self._vocabulary, merges, *self._special_ids)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}

    def _bytes_of(self, ids: Iterable[int]) -> bytes:
        listed = list(map(int, ids))
        for id in set(listed).difference(self._token_bytes):
            token = self.id_to_token(id)
            is_shown = id and self._special_ids.get(token) != id
            self._token_bytes[id] = to_bytes(_OUTSIDE_ALPHABET.sub("", token)) if is_shown else b""
        return b"".join(map(self._token_bytes.__getitem__, listed))

    def _compile(self) -> tuple[Engine, list[str]]:
        """Build an engine that applies the merges, and list the tokens by the engine's ids.

        The engine has its own ids, since OpenNN's merges may make tokens outside the vocabulary.
        """
        merges = [merge.split(" ", 1) for merge in self._ranks]
        merged = (token for left, right in merges for token in (left, right, left + right))
        tokens = list(dict.fromkeys([*ALPHABET, *merged, *self._special_ids]))
        ids = {token: id for id, token in enumerate(tokens)}
        spec = spec_from_merges(
            ids,
            merges,
            pattern=self._PATTERN,
            special_tokens={token: ids[token] for token in self._special_ids},
            normalizers=self._NORMALIZERS,
        )
        return Engine(spec), tokens

    def _saved(self) -> Saved:
        return {
            "Vocabulary": self.get_vocabulary(),
            "Merges": self.get_merges(),
            "SpecialTokens": list(self._special_ids),
        }

    def _restore(self, saved: Saved) -> None:
        self.set_vocabulary(_saved_strings(saved, "Vocabulary", self._vocabulary))
        if "Merges" in saved:
            self.set_merges(_saved_strings(saved, "Merges"))
        self.set_special_tokens(_saved_strings(saved, "SpecialTokens"))


class Qwen3Tokenizer(BytePairTokenizer):
    """Qwen3's tokenizer, read from a folder. Its ids are Qwen's own plus one."""

    _KIND = "Qwen3"
    _PATTERN = BOUNDARIES["qwen"].pattern
    _NORMALIZERS = (NFC,)

    def __init__(self, directory: AnyPath | None = None) -> None:
        super().__init__()
        if directory is not None:
            names = (gpt2.VOCAB_FILE, gpt2.MERGES_FILE, SPECIAL_FILE)
            self.load(*(Path(directory, name) for name in names))

    def get_endoftext_id(self) -> int:
        return self.get_special_token_id("<|endoftext|>")

    def get_im_start_id(self) -> int:
        return self.get_special_token_id("<|im_start|>")

    def get_im_end_id(self) -> int:
        return self.get_special_token_id("<|im_end|>")


# Files, the saved form and fingerprints


def _existing(path: AnyPath, what: str) -> Path:
    if not Path(path).is_file():
        raise CompatRuntimeError(f"Cannot open {what}: {path}")
    return Path(path)


def _saved_strings(saved: Saved, key: str, default: Iterable[str] = ()) -> list[str]:
    """Read a saved list of strings, which may also be one string with an item on each line."""
    if key not in saved:
        return list(default)
    value = saved[key]
    if isinstance(value, str):
        return value.removesuffix("\n").split("\n") if value else []
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise CompatRuntimeError(f'"{key}" in the saved tokenizer is not a list of strings.')
    return value


def _saved_id(saved: Saved, key: str, default: int) -> int:
    id = saved.get(key, default)
    if not isinstance(id, int):
        raise CompatRuntimeError(f'"{key}" in the saved tokenizer is not a whole number.')
    return id


def _hash_of(*values: str | int) -> int:
    """Hash values with 64-bit FNV-1a. A string ends in 0xFF, and a number takes eight bytes."""
    state = _FNV_START
    for value in values:
        for byte in value.encode() + b"\xff" if isinstance(value, str) else _eight_bytes(value):
            state = (state ^ byte) * _FNV_PRIME & 0xFFFF_FFFF_FFFF_FFFF
    return state


def _eight_bytes(number: int) -> bytes:
    return (number % 2**64).to_bytes(8, "little")
