"""The backend that encodes with Hugging Face's tokenizers, and the only file that imports it.

It serves version 1.0, and the 0.23 that transformers needs. Version 1.0 does not tell how it
normalizes text, or what an unknown token covers. Both are found by running the tokenizer's own
pipeline over a vocabulary that has no merges.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import numpy as np
import tokenizers

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.backends import Kind, Token
from tokenloom.tokenizer.edit import NewTokens, with_new_tokens, with_only
from tokenloom.tokenizer.ids import Ids
from tokenloom.tokenizer.merges import Merges, Unmerger, last_merges
from tokenloom.tokenizer.pipeline import BYTE_LEVEL, Pipeline
from tokenloom.tokenizer.spec import (
    ALPHABET,
    Spec,
    as_json,
    bpe_model,
    steps_of,
    to_bytes,
    to_stored,
    vocabulary_of,
)

_COMPILES = hasattr(tokenizers.Tokenizer, "compile")
"""Whether this is tokenizers 1.0 or later, where a tokenizer is compiled before it encodes."""

# The continuing prefix and the unknown token of the vocabulary that `_chunks_of` makes.
_CONTINUES = "##"
_UNSEEN = "\U0010ffff"


class HuggingFaceBackend:
    """A `Backend` for a classic spec. Nothing is worked out or compiled until it is needed."""

    sentencepiece = None

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._model = spec["model"]
        self.pipeline = Pipeline.read(spec)
        self._stored_form = self.pipeline.stored_form(self._model)
        self.is_byte_level_bpe = (
            self._model["type"] == "BPE"
            and self._stored_form.byte_level
            and not (self._stored_form.prefix or self._stored_form.suffix)
        )
        self._added = {t.id: t for t in self.pipeline.added_tokens if t.id is not None}

    def __reduce__(self) -> tuple[Any, ...]:
        return HuggingFaceBackend, (self.spec,)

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
        ids, skip = self._ids, len(self._stored_form.prefix)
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
        return range(0) if any(id in run for id in self._added) else run

    @cached_property
    def unmerger(self) -> Unmerger:
        return Unmerger.of(self.merges, self.droppable, self.size)

    @cached_property
    def spaces_words(self) -> bool:
        decoders = [step["type"] for step in steps_of(self.spec.get("decoder"))]
        return not decoders or "WordPiece" in decoders or bool(self._stored_form.suffix)

    @cached_property
    def all_tokens(self) -> list[Token]:
        return list(map(self.token, range(self.size)))

    def token(self, id: int) -> Token:
        kind: Kind
        if added := self._added.get(id):
            stored, data = added.content, added.content.encode()
            # Ordinary words that were added to a vocabulary are matched after normalizing.
            kind = "control" if added.special else "learned" if added.normalized else "special"
        else:
            stored = self._stored.get(id, "")
            data = self._stored_form.bytes_of(stored)
            symbols = len(data if self._stored_form.byte_level else data.decode(errors="replace"))
            kind = "learned" if symbols > 1 or self._model["type"] == "WordLevel" else "base"
        return Token(id, data, stored, "unknown" if id == self.unknown_id else kind)

    def encode(self, text: str, plain: bool) -> list[int]:
        return self._engine_for(plain).encode(text, plain=plain)

    def encode_batch(self, texts: list[str], plain: bool) -> list[Ids]:
        return self._engine_for(plain).encode_batch(texts, plain=plain)

    def decode(self, ids: Ids) -> str:
        return self.engine.decode(ids)

    def normalize(self, characters: list[str]) -> list[bytes]:
        if self.pipeline.normalizers:
            encoded = self._normalizer.encode_batch(characters)
            characters = [bytes(ids.tolist()).decode() for ids in encoded]
        return [self._visible_bytes(character) for character in characters]

    def unknown_texts(self, text: str, plain: bool) -> list[bytes]:
        alphabet = b"".join(self.normalize([*set(text), text])).decode(errors="ignore")
        chunks = self._chunks_of(text, alphabet, plain)
        ids = self.encode(text, plain)
        tokens = {id: self.token(id) for id in set(ids)}
        return _unknown_texts(self._model, chunks, [tokens[id] for id in ids])

    def _chunks_of(self, text: str, alphabet: Iterable[str], plain: bool) -> list[bytes]:
        """Find the normalized chunks that the model is handed. An added token is one of its own.

        The text is encoded with a vocabulary of single characters, so every token without the
        continuing prefix starts a chunk.
        """
        stored_form, added = self._stored_form, self.pipeline.added_ids
        symbols = {*alphabet, *ALPHABET, " ", stored_form.space, _UNSEEN}
        stored = list({*added, *symbols, *(_CONTINUES + symbol for symbol in symbols)})
        vocab = {token: id for id, token in enumerate(stored)}
        model = bpe_model(vocab, [], continuing_subword_prefix=_CONTINUES, unk_token=_UNSEEN)
        chunks: list[list[str]] = []
        for id in Engine(self.spec | {"model": model}).encode(text, plain=plain):
            if stored[id][:-1] == _CONTINUES and chunks:
                chunks[-1].append(stored[id][-1])
            else:
                chunks.append([stored[id]])
        return [stored_form.unmarked("".join(chunk)) for chunk in chunks]

    def with_only(self, kept: Sequence[int]) -> HuggingFaceBackend:
        return HuggingFaceBackend(with_only(self.spec, kept))

    def with_new_tokens(self, new: NewTokens) -> HuggingFaceBackend:
        return HuggingFaceBackend(with_new_tokens(self.spec, self.size, new))

    def _engine_for(self, plain: bool) -> Engine:
        looks_up = self._model["type"] != "BPE" or self._model.get("ignore_merges")
        return self._without_control if plain and looks_up else self.engine

    @cached_property
    def _without_control(self) -> Engine:
        """An engine whose model lacks the control tokens, which it would otherwise look up."""
        hidden = {
            token.content: f"{_UNSEEN}{id}"
            for id, token in self._added.items()
            if token.special
            and token.content in self._ids
            # Unigram knows its unknown token by id, and the others by name.
            and token.content != self._model.get("unk_token")
        }
        if not hidden:
            return self.engine
        vocab = self._model["vocab"]
        if isinstance(vocab, dict):
            vocab = {hidden.get(token, token): id for token, id in vocab.items()}
        else:
            vocab = [[hidden.get(token, token), score] for token, score in vocab]
        others = (token for token in self._added.values() if token.content not in hidden)
        spec = self.pipeline.with_added_tokens(others).write_added_tokens(self.spec)
        return Engine(spec | {"model": self._model | {"vocab": vocab}})

    @cached_property
    def _ids(self) -> Mapping[str, int]:
        return vocabulary_of(self._model)

    @cached_property
    def _stored(self) -> dict[int, str]:
        return dict(zip(self._ids.values(), self._ids, strict=True))

    @cached_property
    def _normalizer(self) -> Engine:
        """An engine whose ids are the bytes of the normalized text."""
        bytes_only = bpe_model({stored: byte for byte, stored in enumerate(ALPHABET)}, [])
        return Engine(self.pipeline.by_character().then(BYTE_LEVEL).write(bytes_only))

    def _visible_bytes(self, text: str) -> bytes:
        """Give the bytes of normalized text that the model gets to see.

        A BPE with no unknown token and no byte fallback drops the symbols that it lacks.
        """
        stored_form = self._stored_form
        if self.unknown_id is not None or stored_form.byte_fallback:
            return text.replace(stored_form.space, " ").encode()
        if stored_form.byte_level:
            return to_bytes("".join(s for s in to_stored(text.encode()) if s in self._ids))
        marked = text.replace(" ", stored_form.space)
        return stored_form.unmarked("".join(s for s in marked if s in self._ids or s.isspace()))


# Calling the library, in either version


class Engine:
    """A compiled spec that adds nothing to a text: no start or end token, padding or truncation."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec | {"padding": None, "truncation": None, "post_processor": None}
        self._encoder = self._compile()

    def encode(self, text: str, *, plain: bool = False) -> list[int]:
        with library_errors("tokenizers cannot encode this text"):
            encoder, options = self._encoder_for(plain)
            ids: list[int] = encoder.encode(text, **options).ids
        return ids

    def encode_batch(self, texts: list[str], *, plain: bool = False) -> list[Ids]:
        with library_errors("tokenizers cannot encode these texts"):
            encoder, options = self._encoder_for(plain)
            if _COMPILES:
                encodings = encoder.encode_batch(texts, **options)
                return cast(list[Ids], [np.from_dlpack(found.ids_dlpack) for found in encodings])
            encodings = encoder.encode_batch_fast(texts)
            return [np.array(found.ids, np.int64) for found in encodings]

    def decode(self, ids: Ids) -> str:
        with library_errors("tokenizers cannot decode these ids"):
            text: str = self._encoder.decode(ids.tolist(), skip_special_tokens=False)
        return text

    def added_ids(self) -> dict[str, int]:
        """Give the ids that added tokens really get, which may differ from those in the spec."""
        added = (
            self._encoder.added_tokens if _COMPILES else self._encoder.get_added_tokens_decoder()
        )
        return {token.content: id for id, token in added.items()}

    def _compile(self) -> Any:
        return compile_json(as_json(self._spec).decode())

    def _encoder_for(self, plain: bool) -> tuple[Any, dict[str, bool]]:
        """Choose the encoder and keywords that read control tokens as plain text, or do not."""
        if _COMPILES:
            return self._encoder, {"encode_special_tokens": plain}
        return (self._plain_encoder if plain else self._encoder), {}

    @cached_property
    def _plain_encoder(self) -> Any:
        # In 0.23, plain reading is a setting of the encoder, so threads could not share just one.
        encoder = self._compile()
        encoder.encode_special_tokens = True
        return encoder


def compile_json(text: str) -> Any:
    """Make tokenizers' own encoder for a `tokenizer.json`, with any stored padding and truncation.

    In both versions, the encoder has `encode`, `encode_batch`, `decode`, `token_to_id`,
    `id_to_token`, `get_vocab` and `get_vocab_size`; its encodings have `ids` and `attention_mask`.
    """
    with library_errors(f"tokenizers {tokenizers.__version__} cannot use this tokenizer"):
        loaded: Any = tokenizers.Tokenizer.from_str(text)
        return loaded.compile() if _COMPILES else loaded


@contextmanager
def library_errors(what: str) -> Iterator[None]:
    """Turn a Rust library's errors into a `TokenloomError` whose message starts with `what`.

    Such libraries raise bare `Exception`s, and their panics are not even that.
    """
    try:
        yield
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"
        if is_panic or type(error) in (Exception, ValueError, RuntimeError):
            raise TokenloomError(f"{what}: {str(error).rstrip('.')}.") from error
        raise


# Finding the text behind unknown tokens


def _unknown_texts(model: Spec, chunks: Sequence[bytes], tokens: Sequence[Token]) -> list[bytes]:
    """Align `tokens` with `chunks`, and give the text that each unknown token covers."""
    stream = b"".join(chunks)
    ends = [0]
    for chunk in chunks:
        ends.append(ends[-1] + len(chunk))
    whole_chunks = model["type"] in ("WordPiece", "WordLevel")
    fuses = model["type"] == "Unigram" or model.get("fuse_unk")
    texts, at = [], 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.kind != "unknown":
            at += len(token.bytes)
            continue
        end = ends[min(bisect_right(ends, at), len(chunks))]
        is_literal = end - at == len(token.bytes) and stream.startswith(token.bytes, at)
        if not (whole_chunks or is_literal):
            if not fuses:
                end = at + len(stream[at : at + 4].decode(errors="ignore")[:1].encode() or b"?")
            elif following and (found := stream.find(following.bytes, at + 1, end)) >= 0:
                end = found
        texts.append(stream[at:end])
        at = end
    return texts
