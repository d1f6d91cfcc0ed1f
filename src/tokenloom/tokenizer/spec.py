"""Specs: the classic `tokenizer.json` as a dict, and how a vocabulary stores its tokens.

The classic file is the one that every version of tokenizers reads. Its normalizers, pre-tokenizers
and added tokens are read and written by `Pipeline` alone.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

Spec = dict[str, Any]
"""A classic `tokenizer.json`, or its `"model"` part, as a dict."""

Step = dict[str, Any]
"""One normalizer, pre-tokenizer, post-processor or decoder, as the file has it."""

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_MOVED = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_STORED = {byte: 256 + place for place, byte in enumerate(_MOVED)}
ALPHABET = "".join(chr(_TO_STORED.get(byte, byte)) for byte in range(256))
"""GPT-2's byte alphabet: for each byte, the printable character that stands for it."""
_TO_BYTE = codecs.charmap_build(ALPHABET)

SPACE_MARK = "▁"
"""The character that SentencePiece stores in place of a space."""
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")

_LEFT_OUT_BY_VERSION_TWO: dict[str, Step] = {
    "Split": {"behavior": "Isolated", "invert": False},
    "ByteLevel": {"add_prefix_space": False, "trim_offsets": False},
}


# The parts of a spec


def as_json(spec: Spec) -> bytes:
    return orjson.dumps(spec, option=orjson.OPT_APPEND_NEWLINE)


def bpe_model(vocab: Mapping[str, int], merges: Sequence[Sequence[str]], **options: Any) -> Spec:
    """Make the `"model"` part of a spec for a BPE. `options` replace its default settings."""
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": None,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": False,
        "byte_fallback": False,
        "ignore_merges": False,
        **options,
        "vocab": vocab,
        "merges": merges,
    }


def vocabulary_of(model: Spec) -> Mapping[str, int]:
    """Map a model's stored tokens to their ids. Unigram keeps a list of tokens and scores."""
    vocab = model["vocab"]
    return vocab if isinstance(vocab, dict) else {token: id for id, (token, _) in enumerate(vocab)}


def steps_of(part: Step | None) -> Iterator[Step]:
    """Yield the steps of a normalizer, pre-tokenizer, post-processor or decoder, in order."""
    if part and part["type"] == "Sequence":
        for key in ("normalizers", "pretokenizers", "processors", "decoders"):
            for step in part.get(key, ()):
                yield from steps_of(step)
    elif part:
        yield part


def as_classic_step(part: Any) -> Any:
    """Convert a step of a version 2.0 file: unwrap its expressions, and fill in defaults."""
    if isinstance(part, list):
        return [as_classic_step(item) for item in part]
    if not isinstance(part, dict):
        return part
    if isinstance(part.get("Regex"), dict):
        return {"Regex": part["Regex"]["pattern"]}
    return _LEFT_OUT_BY_VERSION_TWO.get(part.get("type", ""), {}) | {
        k: as_classic_step(v) for k, v in part.items()
    }


# How tokens are stored


@dataclass(frozen=True)
class StoredForm:
    """How a vocabulary writes the text of its tokens in its file.

    >>> StoredForm(space="▁").bytes_of("▁a"), StoredForm(prefix="##").bytes_of("##a")
    (b' a', b'a')
    """

    byte_level: bool = False
    """Whether tokens are written in the byte alphabet."""
    byte_fallback: bool = False
    """Whether a token such as `<0x41>` stands for one byte."""
    space: str = " "
    """The character that stands for a space."""
    prefix: str = ""
    """The mark on a token that continues a word, such as `##`."""
    suffix: str = ""
    """The mark on a token that ends a word, such as `</w>`."""

    def bytes_of(self, stored: str) -> bytes:
        """Give the bytes that a stored token stands for."""
        if self.byte_fallback and (byte := _BYTE_TOKEN.fullmatch(stored)):
            return bytes.fromhex(byte[1])
        return self.unmarked(stored.removeprefix(self.prefix).removesuffix(self.suffix) or stored)

    def unmarked(self, symbols: str) -> bytes:
        """Give the bytes behind stored characters that carry no prefix or suffix."""
        return to_bytes(symbols) if self.byte_level else symbols.replace(self.space, " ").encode()


def to_stored(data: bytes) -> str:
    """Write bytes in the byte alphabet, as a byte-level vocabulary stores them.

    >>> to_stored(" café".encode())
    'ĠcafÃ©'
    """
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def to_bytes(stored: str) -> bytes:
    r"""Undo `to_stored`. As in tokenizers, a token that is not in the alphabet stands for itself.

    >>> to_bytes("ĠaĊ"), to_bytes("é 1")
    (b' a\n', b'\xc3\xa9 1')
    """
    try:
        return codecs.charmap_encode(stored, "strict", _TO_BYTE)[0]
    except UnicodeEncodeError:
        return stored.encode()
