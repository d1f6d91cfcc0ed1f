"""The only module that imports tokenizers. It serves 1.0, and the 0.23 that transformers needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import numpy as np
import tokenizers

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.encoded import Ids
from tokenloom.tokenizer.specs import Spec, as_json

_COMPILES = hasattr(tokenizers.Tokenizer, "compile")


@contextmanager
def plain_failures(what: str) -> Iterator[None]:
    """Rust libraries raise bare `Exception`s, and their panics are not even that."""
    try:
        yield
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"
        if is_panic or type(error) in (Exception, ValueError, RuntimeError):
            raise TokenloomError(f"{what}: {str(error).rstrip('.')}.") from error
        raise


def compile_json(text: str) -> Any:
    """The library's own encoder for a `tokenizer.json`, stored padding and truncation included.

    Both versions give it `encode`, `encode_batch`, `decode`, `token_to_id`, `id_to_token`,
    `get_vocab` and `get_vocab_size`, and give its encodings `ids` and `attention_mask`.
    """
    with plain_failures(f"tokenizers {tokenizers.__version__} cannot use this tokenizer"):
        loaded: Any = tokenizers.Tokenizer.from_str(text)
        return loaded.compile() if _COMPILES else loaded


class Engine:
    """Encodes with a spec and adds nothing: no start or end token, padding or truncation."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec | {"padding": None, "truncation": None, "post_processor": None}
        self._encoder = self._compile()

    def encode(self, text: str, *, plain: bool = False) -> list[int]:
        with plain_failures("tokenizers cannot encode this text"):
            encoder, options = self._reading(plain)
            ids: list[int] = encoder.encode(text, **options).ids
        return ids

    def encode_batch(self, texts: list[str], *, plain: bool = False) -> list[Ids]:
        with plain_failures("tokenizers cannot encode these texts"):
            encoder, options = self._reading(plain)
            if _COMPILES:
                encodings = encoder.encode_batch(texts, **options)
                return cast(list[Ids], [np.from_dlpack(found.ids_dlpack) for found in encodings])
            encodings = encoder.encode_batch_fast(texts)
            return [np.array(found.ids, np.int64) for found in encodings]

    def decode(self, ids: Ids) -> str:
        with plain_failures("tokenizers cannot decode these ids"):
            text: str = self._encoder.decode(ids.tolist(), skip_special_tokens=False)
        return text

    def added_ids(self) -> dict[str, int]:
        """The ids that added tokens really get, which need not be those that the spec states."""
        added = (
            self._encoder.added_tokens if _COMPILES else self._encoder.get_added_tokens_decoder()
        )
        return {token.content: id for id, token in added.items()}

    def _compile(self) -> Any:
        return compile_json(as_json(self._spec).decode())

    def _reading(self, plain: bool) -> tuple[Any, dict[str, bool]]:
        if _COMPILES:
            return self._encoder, {"encode_special_tokens": plain}
        return (self._plain_encoder if plain else self._encoder), {}

    @cached_property
    def _plain_encoder(self) -> Any:
        # In 0.23 the reading is a setting, which threads could not share.
        encoder = self._compile()
        encoder.encode_special_tokens = True
        return encoder
