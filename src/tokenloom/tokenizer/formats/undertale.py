"""Undertale's file: a `tokenizer.json` with its six tokens first, and a fixed length."""

from pathlib import Path

from tokenloom.domains.assembly import NEXT_TOKEN
from tokenloom.tokenizer.formats.format import Files, Format, as_lists, require_same_ids
from tokenloom.tokenizer.formats.huggingface import (
    FILE,
    TOKENIZERS_SNIPPET,
    ids_from_file,
    read_spec,
    tokenizer_of,
)
from tokenloom.tokenizer.spec import Spec, as_json
from tokenloom.tokenizer.tokenizer import Tokenizer

FIRST_TOKENS = ("[PAD]", "[UNK]", "[SEP]", "[CLS]", "[MASK]", NEXT_TOKEN)
SEQUENCE_LENGTH = 512


def recognises(spec: Spec) -> bool:
    added = {token["id"]: token["content"] for token in spec["added_tokens"]}
    return all(added.get(id) == token for id, token in enumerate(FIRST_TOKENS))


def from_spec(spec: Spec) -> Tokenizer:
    """Undertale marks `[NEXT]` as a control token, but it must be found in plain documents too."""
    for token in spec["added_tokens"]:
        token["special"] &= token["content"] != NEXT_TOKEN
    return tokenizer_of(spec).with_facts(domain="assembly", algorithm="undertale", form="undertale")


def drop_in_file(tokenizer: Tokenizer, sequence_length: int) -> bytes:
    """The file that Undertale loads, which pads and cuts every text to `sequence_length`."""
    truncation = {
        "direction": "Right",
        "max_length": sequence_length,
        "strategy": "LongestFirst",
        "stride": 0,
    }
    padding = {
        "strategy": {"Fixed": sequence_length},
        "direction": "Right",
        "pad_to_multiple_of": None,
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": FIRST_TOKENS[0],
    }
    return as_json(tokenizer.spec | {"truncation": truncation, "padding": padding})


def _refusal(tokenizer: Tokenizer) -> str | None:
    if tokenizer.facts.form != "undertale":
        return "Undertale needs its own control tokens and [NEXT]. Train with algorithm undertale."
    if not all(token.stored for token in tokenizer.tokens):
        return "Undertale draws random ids below the size, and this tokenizer leaves some unused."
    return None


def _length_of(tokenizer: Tokenizer) -> int:
    length: int = (tokenizer.spec.get("truncation") or {}).get("max_length", SEQUENCE_LENGTH)
    return length


def _files(tokenizer: Tokenizer) -> Files:
    return {FILE: drop_in_file(tokenizer, _length_of(tokenizer))}


def _verify(tokenizer: Tokenizer, folder: Path, texts: list[str]) -> list[str]:
    length = _length_of(tokenizer)
    ours = (
        ids[:length] + [0] * (length - len(ids)) for ids in as_lists(tokenizer.encode_batch(texts))
    )
    require_same_ids(texts, ours, ids_from_file(folder / FILE, texts))
    return [f"The file pads or cuts every text to {length:,} tokens, as Undertale's model needs."]


UNDERTALE = Format(
    name="undertale",
    summary="A drop-in tokenizer file for Undertale, with its fixed length.",
    refusal=_refusal,
    files=_files,
    verify=_verify,
    proof="Loaded in tokenizers and compared id for id, padding included, on {texts}.",
    snippets=lambda _: [TOKENIZERS_SNIPPET],
    read=lambda folder: from_spec(read_spec(folder / FILE)),
)
