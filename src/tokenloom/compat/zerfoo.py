"""zerfoo's `TokenizerNode`, which looks lower-cased words up in a dictionary."""

import re
from collections.abc import Mapping
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenloom.compat import CompatRuntimeError, CompatValueError

# Go's rules, where Python's differ: U+001C to U+001F are not spaces, and every character is
# lower-cased by itself, to one character.
_WORD = re.compile(r"[\S\x1c-\x1f]+")


class TokenizerNode:
    """Turns one string into word ids. Entries added to `vocab` later are seen.

    >>> TokenizerNode({"hello": 1, "world": 2}, 0).forward(np.array(["Hello big world"]))
    array([[1, 0, 2]], dtype=int32)
    """

    def __init__(self, vocab: Mapping[str, int] | None, unk_token_id: int) -> None:
        self._vocab = {} if vocab is None else vocab
        self._unk_token_id = unk_token_id

    def forward(self, *inputs: ArrayLike) -> NDArray[np.int32]:
        """Convert one string array of shape (1,) to ids of shape (1, words)."""
        if len(inputs) != 1:
            raise CompatValueError(f"TokenizerNode expects 1 input, got {len(inputs)}")
        tensor = np.asarray(inputs[0])
        if tensor.dtype.kind not in "UTO" or not all(isinstance(item, str) for item in tensor.flat):
            raise CompatValueError(
                f"TokenizerNode expects a TensorString input, got {tensor.dtype}"
            )
        if tensor.shape != (1,):
            raise CompatValueError(
                "TokenizerNode currently expects a 1D tensor with a single string, shape [1]"
            )
        words = _WORD.findall(_lower(tensor.item()))
        return np.array([[self._vocab.get(word, self._unk_token_id) for word in words]], np.int32)

    def backward(self, mode: object = None, output_gradient: object = None) -> NoReturn:
        """Raise a `RuntimeError`, since tokenization has no gradient."""
        raise CompatRuntimeError("tokenization is not a differentiable operation")

    def op_type(self) -> str:
        return "Tokenizer"

    def attributes(self) -> None:
        return None

    def output_shape(self) -> list[int]:
        return [1, -1]


def _lower(text: str) -> str:
    """Lower-case text as Go does."""
    return text.replace("İ", "i").replace("Σ", "σ").lower()
