"""`WordLevelTokenizer`: lower-cased ASCII words and punctuation marks."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from tokenloom.compat.errors import CompatRuntimeError
from tokenloom.compat.opennn.operator import Saved, TokenizerOperator, hash_of, saved_strings

_TOKEN = re.compile(r"[A-Za-z0-9]+|[!-~]")


class WordLevelTokenizer(TokenizerOperator):
    """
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
        return [token.lower() for token in _TOKEN.findall(text)]

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self._vocabulary[id] for id in ids if 0 < id < len(self._vocabulary))

    def decode_token(self, id: int) -> bytes:
        return self.decode([id]).encode()

    def supports_incremental_decode(self) -> bool:
        return False

    def build_vocabulary(
        self, documents: Iterable[Iterable[str]], maximum_size: int, minimum_frequency: int
    ) -> None:
        """From lists of tokens: the reserved ones first, then the most frequent."""
        counts = Counter(chain.from_iterable(documents))
        frequent = {token for token, count in counts.items() if count >= minimum_frequency}
        ranked = sorted(frequent - {*self._reserved_tokens}, key=lambda t: (-counts[t], t))
        room = max(maximum_size - len(self._reserved_tokens), 0)
        self.set_vocabulary([*self._reserved_tokens, *ranked[:room]])

    def fingerprint(self) -> int:
        ids = (self._unk_id, self._start_id, self._end_id)
        return hash_of(self._KIND, *self._vocabulary, *self._reserved_tokens, *ids)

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
        self.set_vocabulary(saved_strings(saved, "Vocabulary", self._vocabulary))
        self._reserved_tokens = tuple(saved_strings(saved, "ReservedTokens", self._reserved_tokens))
        self._unk_id = _saved_id(saved, "UnknownTokenId", self._unk_id)
        self._start_id = _saved_id(saved, "StartTokenId", self._start_id)
        self._end_id = _saved_id(saved, "EndTokenId", self._end_id)


def _saved_id(saved: Saved, key: str, default: int) -> int:
    id = saved.get(key, default)
    if not isinstance(id, int):
        raise CompatRuntimeError(f'"{key}" in the saved tokenizer is not a whole number.')
    return id
