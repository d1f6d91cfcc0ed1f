"""The backend behind `Tokenizer.resize`: a BPE as it was before its last merges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from tokenloom.tokenizer.backends import Backend, Token
from tokenloom.tokenizer.edit import NewTokens
from tokenloom.tokenizer.ids import Ids
from tokenloom.tokenizer.merges import Merges, Unmerger
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import Spec


class ResizedBackend:
    """A view of the backend `whole` without the ids in `dropped`. It costs nothing to make.

    Compiling a large vocabulary is too slow for a slider, so one text is encoded by the whole
    model, and the dropped merges are undone. Batches and files get a model of their own.
    """

    def __init__(self, whole: Backend, dropped: range) -> None:
        self.whole = whole
        self._dropped = dropped
        self.size = whole.size - len(dropped)
        self.droppable = range(whole.droppable.start, dropped.start)
        self.is_byte_level_bpe = whole.is_byte_level_bpe
        self.spaces_words = whole.spaces_words
        self.unknown_id = None if whole.unknown_id is None else self._new_id(whole.unknown_id)

    @classmethod
    def of(cls, backend: Backend, size: int) -> ResizedBackend:
        """Resize a backend to `size` entries. A view of a view refers to the original backend."""
        whole = backend.whole if isinstance(backend, ResizedBackend) else backend
        return cls(whole, whole.droppable[len(whole.droppable) - (whole.size - size) :])

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._standalone.__reduce__()

    @property
    def spec(self) -> Spec:
        return self._standalone.spec

    @property
    def pipeline(self) -> Pipeline:
        return self._standalone.pipeline

    @property
    def sentencepiece(self) -> bytes | None:
        return self.whole.sentencepiece and self._standalone.sentencepiece

    @cached_property
    def reserved(self) -> Mapping[str, int]:
        return {text: self._new_id(id) for text, id in self.whole.reserved.items()}

    @cached_property
    def merges(self) -> Merges:
        merges = self.whole.merges
        kept = islice(merges.items(), len(merges) - len(self._dropped))
        return {id: (self._new_id(left), self._new_id(right)) for id, (left, right) in kept}

    @cached_property
    def unmerger(self) -> Unmerger:
        return Unmerger.of(self.merges, self.droppable, self.size)

    @cached_property
    def all_tokens(self) -> list[Token]:
        first = self._dropped.start
        return [*self.whole.all_tokens[:first], *map(self.token, range(first, self.size))]

    def token(self, id: int) -> Token:
        token = self.whole.token(id if id < self._dropped.start else id + len(self._dropped))
        return token if token.id == id else token._replace(id=id)

    def encode(self, text: str, plain: bool) -> list[int]:
        return list(map(self._new_id, self._dropped_merges.expand(self.whole.encode(text, plain))))

    def encode_batch(self, texts: list[str], plain: bool) -> list[Ids]:
        return self._standalone.encode_batch(texts, plain)

    def decode(self, ids: Ids) -> str:
        return self.whole.decode(ids + len(self._dropped) * (ids >= self._dropped.start))

    def normalize(self, characters: list[str]) -> list[bytes]:
        return self.whole.normalize(characters)

    def unknown_texts(self, text: str, plain: bool) -> list[bytes]:
        return self.whole.unknown_texts(text, plain)

    def with_only(self, kept: Sequence[int]) -> Backend:
        return self._standalone.with_only(kept)

    def with_new_tokens(self, new: NewTokens) -> Backend:
        return self._standalone.with_new_tokens(new)

    def token_counts(self, larger: Sequence[int]) -> tuple[int, ...]:
        """Work out the token counts at this size from those at a larger one."""
        first, stop = self._dropped.start, self._dropped.stop
        after = first + len(larger) - self.size
        counts = self._dropped_merges.token_counts(
            [*larger[:after], *[0] * (stop - after), *larger[after:]]
        )
        return (*counts[:first], *counts[stop:])

    @cached_property
    def _dropped_merges(self) -> Unmerger:
        return self.whole.unmerger.since(self._dropped.start)

    @cached_property
    def _standalone(self) -> Backend:
        """A real backend of this size, which is made only when it is needed."""
        return self.whole.with_only(
            [*range(self._dropped.start), *range(self._dropped.stop, self.whole.size)]
        )

    def _new_id(self, old: int) -> int:
        return old if old < self._dropped.start else old - len(self._dropped)
