"""What the formats that hold only a byte-level BPE and one expression have in common."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from tokenloom.tokenizer.boundaries import find_boundaries
from tokenloom.tokenizer.formats.files import check_ids, json_bytes, read_object
from tokenloom.tokenizer.formats.format import Files
from tokenloom.tokenizer.specs import Spec, bpe_model, byte_level_spec, pattern_of, steps_of
from tokenloom.tokenizer.tokenizer import Tokenizer

ENCODING_FILE = "encoding.json"
"""Holds what ranks and merges leave out: the expression, and the special tokens."""

NFC = {"type": "NFC"}


def refusal(tokenizer: Tokenizer, *, normalizers: Collection[str] = ()) -> str | None:
    if not tokenizer.is_byte_level_bpe:
        return "It holds only a byte-level BPE."
    spec = tokenizer.spec
    if pattern_of(spec) is None:
        return (
            "It holds one expression for the boundaries, and this tokenizer cuts in several steps."
        )
    if lost := [
        s["type"] for s in steps_of(spec.get("normalizer")) if s["type"] not in normalizers
    ]:
        return f"It has no place for this tokenizer's normaliser ({', '.join(lost)})."
    if any(t["lstrip"] or t["rstrip"] or t["single_word"] for t in spec["added_tokens"]):
        return "It has no place for special tokens that depend on the text beside them."
    return None


def added_ids(tokenizer: Tokenizer) -> dict[str, int]:
    return {token["content"]: token["id"] for token in tokenizer.spec["added_tokens"]}


def encoding_file(tokenizer: Tokenizer) -> Files:
    encoding = {
        "pattern": pattern_of(tokenizer.spec),
        "special_tokens": added_ids(tokenizer),
        "always_special": [
            t["content"] for t in tokenizer.spec["added_tokens"] if not t["special"]
        ],
    }
    return {ENCODING_FILE: json_bytes(encoding, indent=2)}


def read_encoding(folder: Path, boundaries: str | None = None) -> dict[str, Any]:
    """Keywords for `spec_of`: those that an export of ours keeps, and any boundaries named."""
    path = folder / ENCODING_FILE
    encoding = read_object(path) if path.is_file() else {}
    check_ids(encoding.get("special_tokens", {}).values(), path)
    return encoding | ({"pattern": find_boundaries(boundaries).pattern} if boundaries else {})


def spec_of(
    vocab: Mapping[str, int],
    merges: Sequence[Sequence[str]],
    *,
    pattern: str,
    special_tokens: Mapping[str, int],
    always_special: Collection[str] = (),
    normalizer: Spec | None = None,
    ignore_merges: bool = False,
) -> Spec:
    """Special tokens go into the vocabulary too, or tokenizers would give them other ids."""
    return byte_level_spec(
        bpe_model({**vocab, **special_tokens}, merges, ignore_merges=ignore_merges),
        pattern,
        control=[token for token in special_tokens if token not in always_special],
        special=[token for token in special_tokens if token in always_special],
        normalizer=normalizer,
    )
