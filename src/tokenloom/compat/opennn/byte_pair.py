"""`BytePairTokenizer` and `Qwen3Tokenizer`."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any, ClassVar

import regex

from tokenloom.atomic import AnyPath
from tokenloom.compat.errors import CompatRuntimeError
from tokenloom.compat.opennn.operator import Saved, TokenizerOperator, hash_of, saved_strings
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.tokenizer.byte_alphabet import ALPHABET, to_bytes
from tokenloom.tokenizer.engine import Engine
from tokenloom.tokenizer.formats import byte_level, gpt2
from tokenloom.tokenizer.formats.files import read_lines
from tokenloom.tokenizer.formats.opennn import SPECIAL_FILE, read_special_tokens
from tokenloom.tokenizer.specs import Spec

_OUTSIDE_ALPHABET = regex.compile(f"[^{regex.escape(ALPHABET)}]")


class BytePairTokenizer(TokenizerOperator):
    """A byte-level BPE that cuts text as GPT-2 does.

    >>> tokenizer = BytePairTokenizer()
    >>> tokenizer.from_json({"Vocabulary": ["[PAD]", "a", "b", "ab"], "Merges": ["a b"]})
    >>> tokenizer.tokenize("aba c"), tokenizer.encode("aba c")
    (['ab', 'a', 'Ġ', 'c'], [3, 1, 0, 0])
    """

    _KIND = "BytePair"
    _PATTERN: ClassVar[str] = BOUNDARIES["gpt2"].pattern
    _NORMALIZER: ClassVar[Spec | None] = None

    def __init__(
        self, vocabulary_json: AnyPath | None = None, merges_txt: AnyPath | None = None
    ) -> None:
        super().__init__((self.PAD_TOKEN,), unk_id=0)
        self._ranks: Mapping[str, int] = {}
        self._special_ids: Mapping[str, int] = {}
        self._compiled: tuple[Engine, list[str]] | None = None
        self._spellings: dict[int, bytes] = {}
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
        """Replace what was loaded. After an error, nothing has changed."""
        try:
            vocab = gpt2.read_vocabulary(_existing(vocabulary_json, "vocab.json"))
            merges = read_lines(_existing(merges_txt, "merges.txt"))
            special = {}
            if special_tokens_tsv is not None:
                table = _existing(special_tokens_tsv, "special tokens")
                special = read_special_tokens(table, vocab)
        except TokenloomError as error:
            raise CompatRuntimeError(str(error)) from error
        by_id = {id: token for token, id in [*vocab.items(), *special.items()]}
        size = max(by_id, default=-1) + 1
        self.set_vocabulary([self.PAD_TOKEN, *(by_id.get(id, "") for id in range(size))])
        self.set_merges(merges)
        self.set_special_tokens(special)

    def tokenize(self, text: str) -> list[str]:
        """Tokens in the byte alphabet. They need not be in the vocabulary."""
        engine, tokens = self._compiled = self._compiled or self._compile()
        return [tokens[id] for id in engine.encode(text)]

    def pre_tokenize(self, text: str) -> list[str]:
        return regex.findall(self._PATTERN, text)

    def decode(self, ids: Iterable[int]) -> str:
        """Special tokens vanish, and a character that is cut short becomes U+FFFD."""
        return self._bytes_of(ids).decode(errors="replace")

    def decode_token(self, id: int) -> bytes:
        return self._bytes_of([id])

    def supports_incremental_decode(self) -> bool:
        return True

    def build_vocabulary(
        self, documents: Iterable[Iterable[str]], maximum_size: int, minimum_frequency: int
    ) -> None:
        """Does nothing, as in OpenNN. Train with `tokenloom.train` and export as `opennn`."""

    def set_vocabulary(self, tokens: Iterable[str]) -> None:
        super().set_vocabulary(tokens)
        self.set_special_tokens(())

    def get_merges(self) -> list[str]:
        return list(self._ranks)

    def set_merges(self, lines: Iterable[str]) -> None:
        """Take `left right` lines, best first."""
        lines = [line.removesuffix("\r") for line in lines]
        merges = set(map(" ".join, gpt2.parse_merges(lines)))
        # A repeated merge still uses up a rank, which shows in the fingerprint.
        ranks: dict[str, int] = {}
        for rank, merge in enumerate(filter(merges.__contains__, lines)):
            ranks.setdefault(merge, rank)
        self._ranks, self._compiled = ranks, None

    def set_special_tokens(self, tokens: Iterable[str]) -> None:
        longest_first = sorted(filter(None, tokens), key=lambda token: -len(token.encode()))
        if missing := [token for token in longest_first if token not in self._ids]:
            raise CompatRuntimeError(
                f"BytePairTokenizer: special token is missing from the vocabulary: {missing[0]}"
            )
        self._special_ids = {token: self._ids[token] for token in longest_first}
        self._compiled, self._spellings = None, {}

    def get_special_token_id(self, token: str) -> int:
        return self._special_ids.get(token, -1)

    def fingerprint(self) -> int:
        merges = reduce(xor, (hash_of(merge, rank) for merge, rank in self._ranks.items()), 0)
        return hash_of(self._KIND, *self._vocabulary, merges, *self._special_ids)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}

    def _bytes_of(self, ids: Iterable[int]) -> bytes:
        listed = list(map(int, ids))
        for id in set(listed).difference(self._spellings):
            token = self.id_to_token(id)
            is_shown = id and self._special_ids.get(token) != id
            self._spellings[id] = to_bytes(_OUTSIDE_ALPHABET.sub("", token)) if is_shown else b""
        return b"".join(map(self._spellings.__getitem__, listed))

    def _compile(self) -> tuple[Engine, list[str]]:
        """An engine with ids of its own, since OpenNN's merges may leave its vocabulary."""
        merges = [merge.split(" ", 1) for merge in self._ranks]
        merged = (token for left, right in merges for token in (left, right, left + right))
        tokens = list(dict.fromkeys([*ALPHABET, *merged, *self._special_ids]))
        ids = {token: id for id, token in enumerate(tokens)}
        spec = byte_level.spec_of(
            ids,
            merges,
            pattern=self._PATTERN,
            special_tokens={token: ids[token] for token in self._special_ids},
            normalizer=self._NORMALIZER,
        )
        return Engine(spec), tokens

    def _saved(self) -> Saved:
        return {
            "Vocabulary": self.get_vocabulary(),
            "Merges": self.get_merges(),
            "SpecialTokens": list(self._special_ids),
        }

    def _restore(self, saved: Saved) -> None:
        self.set_vocabulary(saved_strings(saved, "Vocabulary", self._vocabulary))
        if "Merges" in saved:
            self.set_merges(saved_strings(saved, "Merges"))
        self.set_special_tokens(saved_strings(saved, "SpecialTokens"))


class Qwen3Tokenizer(BytePairTokenizer):
    """Gives the ids of Qwen's own tokenizer, plus one."""

    _KIND = "Qwen3"
    _PATTERN = BOUNDARIES["qwen"].pattern
    _NORMALIZER = byte_level.NFC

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


def _existing(path: AnyPath, what: str) -> Path:
    if not Path(path).is_file():
        raise CompatRuntimeError(f"Cannot open {what}: {path}")
    return Path(path)
