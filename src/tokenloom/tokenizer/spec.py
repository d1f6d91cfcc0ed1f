"""Specs: the classic `tokenizer.json`, which every version of tokenizers reads, as a dict."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import BOUNDARIES

Spec = dict[str, Any]

BYTE_LEVEL: Spec = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}


def as_json(spec: Spec) -> bytes:
    return orjson.dumps(spec, option=orjson.OPT_APPEND_NEWLINE)


def classic_spec(
    *,
    model: Spec,
    control: Sequence[str] = (),
    special: Sequence[str] = (),
    normalizer: Spec | None = None,
    pre_tokenizer: Spec | None = None,
    decoder: Spec | None = None,
    **more: Any,
) -> Spec:
    """A whole spec. `control` and `special` are tokens of the model's vocabulary.

    Control tokens can be read as plain text on request; special ones are always recognised.
    """
    ids = vocabulary_of(model)
    added = [added_token(text, ids[text], text in control) for text in (*control, *special)]
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": sorted(added, key=lambda token: token["id"]),
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": None,
        "decoder": decoder,
        "model": model,
        **more,
    }


def bpe_model(vocab: Mapping[str, int], merges: Sequence[Sequence[str]], **options: Any) -> Spec:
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


def split_by(pattern: str) -> Spec:
    """The pre-tokenizer that cuts text into the matches of `pattern` and what lies between."""
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def byte_level_spec(model: Spec, pattern: str, **parts: Any) -> Spec:
    """A spec round a model whose vocabulary is in the byte alphabet."""
    steps = {"type": "Sequence", "pretokenizers": [split_by(pattern), BYTE_LEVEL]}
    return classic_spec(model=model, pre_tokenizer=steps, decoder=BYTE_LEVEL, **parts)


def byte_level_bpe(
    control: Sequence[str], special: Sequence[str], merges: Iterable[tuple[int, int]], pattern: str
) -> Spec:
    """Ids go to `control`, `special`, the 256 bytes in order, then each merge of two ids.

    >>> spec = byte_level_bpe(["<|pad|>"], [], [(1 + ord(" "), 1 + ord("a"))], r".+")
    >>> spec["model"]["merges"], spec["model"]["vocab"]["Ġa"]
    ([('Ġ', 'a')], 257)
    """
    stored = [*control, *special, *ALPHABET]
    pairs = []
    for left, right in merges:
        # As lists, the pairs would keep the garbage collector busy.
        pairs.append(pair := (stored[left], stored[right]))
        stored.append("".join(pair))
    vocab = dict(zip(stored, range(len(stored)), strict=True))
    if len(vocab) < len(stored):
        twice = next(token for id, token in enumerate(stored) if vocab[token] != id)
        raise TokenloomError(
            f'"{twice}" would be in the vocabulary twice. If it is a special token, '
            "give it a spelling of its own, such as <NAME>."
        )
    return byte_level_spec(bpe_model(vocab, pairs), pattern, control=control, special=special)


def pattern_of(spec: Spec) -> str | None:
    """The one expression that cuts a spec's text into chunks, if it is as simple as that."""
    patterns = []
    for step in steps_of(spec.get("pre_tokenizer")):
        if step["type"] == "ByteLevel" and not step.get("add_prefix_space"):
            patterns += [BOUNDARIES["gpt2"].pattern] if step.get("use_regex", True) else []
        elif step["type"] == "Split" and step == split_by(step["pattern"].get("Regex")):
            patterns.append(step["pattern"]["Regex"])
        else:
            return None
    return patterns[0] if len(patterns) == 1 else None


def vocabulary_of(model: Spec) -> Mapping[str, int]:
    """A model's ids by stored token. Unigram alone keeps a list of tokens and scores."""
    vocab = model["vocab"]
    return vocab if isinstance(vocab, dict) else {token: id for id, (token, _) in enumerate(vocab)}


def steps_of(part: Spec | None) -> Iterator[Spec]:
    """The steps of a normaliser, pre-tokenizer, post-processor or decoder, in order."""
    if part and part["type"] == "Sequence":
        for key in ("normalizers", "pretokenizers", "processors", "decoders"):
            for step in part.get(key, ()):
                yield from steps_of(step)
    elif part:
        yield part


def added_token(content: str, id: int, is_control: bool) -> Spec:
    return {
        "id": id,
        "content": content,
        "single_word": False,
        "lstrip": False,
        "rstrip": False,
        "normalized": False,
        "special": is_control,
    }


_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_MOVED = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_STORED = {byte: 256 + place for place, byte in enumerate(_MOVED)}

ALPHABET = "".join(chr(_TO_STORED.get(byte, byte)) for byte in range(256))
_TO_BYTE = codecs.charmap_build(ALPHABET)


def to_stored(data: bytes) -> str:
    """
    >>> to_stored(" café".encode())
    'ĠcafÃ©'
    """
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def to_bytes(stored: str) -> bytes:
    r"""The way back. As in tokenizers, a token that is not in the alphabet stands for itself.

    >>> to_bytes("ĠaĊ"), to_bytes("é 1")
    (b' a\n', b'\xc3\xa9 1')
    """
    try:
        return codecs.charmap_encode(stored, "strict", _TO_BYTE)[0]
    except UnicodeEncodeError:
        return stored.encode()


SPACE_MARK = "▁"

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass(frozen=True)
class StoredForm:
    """
    >>> StoredForm(space="▁").bytes_of("▁a"), StoredForm(prefix="##").bytes_of("##a")
    (b' a', b'a')
    """

    byte_level: bool = False
    byte_fallback: bool = False
    space: str = " "
    prefix: str = ""
    suffix: str = ""

    @classmethod
    def of(cls, spec: Spec) -> StoredForm:
        model = spec["model"]
        steps = [*steps_of(spec.get("normalizer")), *steps_of(spec.get("pre_tokenizer"))]
        marks = [step["replacement"] for step in steps if step["type"] == "Metaspace"]
        marks += [SPACE_MARK for step in steps if step.get("content") == SPACE_MARK]
        return cls(
            byte_level=any(step["type"] == "ByteLevel" for step in steps),
            byte_fallback=bool(model.get("byte_fallback")),
            space=marks[0] if marks else " ",
            prefix=model.get("continuing_subword_prefix") or "",
            suffix=model.get("end_of_word_suffix") or "",
        )

    def bytes_of(self, stored: str) -> bytes:
        if self.byte_fallback and (byte := _BYTE_TOKEN.fullmatch(stored)):
            return bytes.fromhex(byte[1])
        return self.unmarked(stored.removeprefix(self.prefix).removesuffix(self.suffix) or stored)

    def unmarked(self, symbols: str) -> bytes:
        """The text behind symbols that have no prefix or suffix."""
        return to_bytes(symbols) if self.byte_level else symbols.replace(self.space, " ").encode()
