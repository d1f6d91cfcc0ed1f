"""A model that tokenizers encodes with."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tokenloom.tokenizer.byte_alphabet import to_bytes, to_stored
from tokenloom.tokenizer.encoded import Ids
from tokenloom.tokenizer.engine import Engine
from tokenloom.tokenizer.models import probes
from tokenloom.tokenizer.models.model import Merges, last_merges
from tokenloom.tokenizer.models.spelling import Spelling
from tokenloom.tokenizer.specs import Spec, steps_of, vocabulary_of
from tokenloom.tokenizer.tokens import Kind, Token


class SpecModel:
    """Nothing is worked out or compiled until it is needed."""

    sentencepiece = None

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._model = spec["model"]
        self._spelling = Spelling.of(spec)
        self.is_byte_level_bpe = (
            self._model["type"] == "BPE"
            and self._spelling.byte_level
            and not (self._spelling.prefix or self._spelling.suffix)
        )
        self._added = {token["id"]: token for token in spec["added_tokens"]}

    def __reduce__(self) -> tuple[Any, ...]:
        return SpecModel, (self.spec,)

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.spec)

    @cached_property
    def size(self) -> int:
        return 1 + max(max(self._ids.values(), default=-1), max(self._added, default=-1))

    @cached_property
    def reserved(self) -> Mapping[str, int]:
        ids = {*self._added, self.unknown_id}
        tokens = map(self.token, sorted(id for id in ids if id is not None))
        return {token.stored: token.id for token in tokens if token.kind != "learned"}

    @cached_property
    def unknown_id(self) -> int | None:
        id: int | None = self._model.get("unk_id", self._ids.get(self._model.get("unk_token")))
        return id

    @cached_property
    def merges(self) -> Merges:
        ids, skip = self._ids, len(self._spelling.prefix)
        merges: dict[int, tuple[int, int]] = {}
        for left, right in self._model.get("merges", ()):
            merges.setdefault(ids[left + right[skip:]], (ids[left], ids[right]))
        return merges

    @cached_property
    def droppable(self) -> range:
        if self._model.get("ignore_merges") or len(self.merges) < len(
            self._model.get("merges", ())
        ):
            return range(0)
        run = last_merges(self.merges)
        adds_tokens = any(
            step["type"] != "ByteLevel" for step in steps_of(self.spec.get("post_processor"))
        )
        # A post-processor names its tokens by id, so those may not move.
        if (adds_tokens and run.stop < self.size) or any(id in run for id in self._added):
            return range(0)
        return run

    @cached_property
    def spaces_words(self) -> bool:
        decoders = [step["type"] for step in steps_of(self.spec.get("decoder"))]
        return not decoders or "WordPiece" in decoders or bool(self._spelling.suffix)

    @cached_property
    def all_tokens(self) -> list[Token]:
        return list(map(self.token, range(self.size)))

    def token(self, id: int) -> Token:
        kind: Kind
        if added := self._added.get(id):
            stored, data = added["content"], added["content"].encode()
            # Ordinary words that were added to a vocabulary are matched after normalising.
            kind = (
                "control" if added["special"] else "learned" if added["normalized"] else "special"
            )
        else:
            stored = self._stored.get(id, "")
            data = self._spelling.bytes_of(stored)
            symbols = len(data if self._spelling.byte_level else data.decode(errors="replace"))
            kind = "learned" if symbols > 1 or self._model["type"] == "WordLevel" else "base"
        return Token(id, data, stored, "unknown" if id == self.unknown_id else kind)

    def encode(self, text: str, plain: bool) -> list[int]:
        return self.engine.encode(text, plain=plain)

    def encode_batch(self, texts: list[str], plain: bool) -> list[Ids]:
        return self.engine.encode_batch(texts, plain=plain)

    def decode(self, ids: Ids) -> str:
        return self.engine.decode(ids)

    def normalize(self, characters: list[str]) -> list[bytes]:
        if self.spec.get("normalizer"):
            encoded = self._normalizer.encode_batch(characters)
            characters = [bytes(ids.tolist()).decode() for ids in encoded]
        return [self._seen_of(character) for character in characters]

    def unknown_texts(self, text: str, plain: bool) -> list[bytes]:
        alphabet = b"".join(self.normalize([*set(text), text])).decode(errors="ignore")
        chunks = probes.chunks_of(self.spec, text, alphabet, plain)
        ids = self.encode(text, plain)
        tokens = {id: self.token(id) for id in set(ids)}
        return probes.unknown_texts(self._model, chunks, [tokens[id] for id in ids])

    def without(self, dropped: range) -> SpecModel:
        def moved(id: int) -> int:
            return id if id < dropped.start else id - len(dropped)

        kept = [*range(dropped.start), *range(dropped.stop, self.size)]
        model = self._model | {
            "vocab": {self._stored[id]: moved(id) for id in kept if id in self._stored},
            "merges": self._model["merges"][: len(self.merges) - len(dropped)],
        }
        added = [token | {"id": moved(token["id"])} for token in self.spec["added_tokens"]]
        return SpecModel(self.spec | {"model": model, "added_tokens": added, "padding": None})

    @cached_property
    def _ids(self) -> Mapping[str, int]:
        return vocabulary_of(self._model)

    @cached_property
    def _stored(self) -> dict[int, str]:
        return dict(zip(self._ids.values(), self._ids, strict=True))

    @cached_property
    def _normalizer(self) -> Engine:
        return probes.normalizer_probe(self.spec)

    def _seen_of(self, text: str) -> bytes:
        """A BPE with no unknown token and no byte fallback drops the symbols that it lacks."""
        spelling = self._spelling
        if self.unknown_id is not None or spelling.byte_fallback:
            return text.replace(spelling.space, " ").encode()
        if spelling.byte_level:
            return to_bytes("".join(s for s in to_stored(text.encode()) if s in self._ids))
        marked = text.replace(" ", spelling.space)
        return spelling.unmarked("".join(s for s in marked if s in self._ids or s.isspace()))
