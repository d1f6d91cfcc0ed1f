"""Undertale's file: a `tokenizer.json` with its six tokens first, and a fixed length."""

from dataclasses import replace
from pathlib import Path

from tokenloom.domains.assembly import ASSEMBLY, UNDERTALE_FORM
from tokenloom.domains.assembly.syntax import NEXT_TOKEN
from tokenloom.tokenizer.data import Metadata, TokenizerData
from tokenloom.tokenizer.formats.format import (
    Files,
    Format,
    Reader,
    as_lists,
    read_bytes,
    require_same_ids,
)
from tokenloom.tokenizer.formats.huggingface import (
    FILE,
    TOKENIZERS_SNIPPET,
    ids_from_file,
    read_spec,
    tokenizer_of,
)
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import as_json

FIRST_TOKENS = ("[PAD]", "[UNK]", "[SEP]", "[CLS]", "[MASK]", NEXT_TOKEN)
SEQUENCE_LENGTH = 512

METADATA = Metadata(
    name="undertale", domain=ASSEMBLY.name, algorithm="undertale", form=UNDERTALE_FORM.name
)


# Reading


def _recognises(path: Path) -> bool:
    """Say whether a file's first ids are Undertale's six tokens."""
    # Looking for the bytes first spares every other tokenizer.json a second parsing.
    if f'"{NEXT_TOKEN}"'.encode() not in read_bytes(path):
        return False
    ids = Pipeline.read(read_spec(path)).added_ids
    return all(ids.get(token) == id for id, token in enumerate(FIRST_TOKENS))


def _read(path: Path) -> TokenizerData:
    """Read Undertale's file, with `[NEXT]` as a special token.

    Undertale marks it as a control token, but it must be found in plain documents too.
    """
    spec = read_spec(path)
    pipeline = Pipeline.read(spec)
    added = (
        token._replace(special=False) if token.content == NEXT_TOKEN else token
        for token in pipeline.added_tokens
    )
    tokenizer = tokenizer_of(pipeline.with_added_tokens(added).write_added_tokens(spec))
    return replace(tokenizer, facts=replace(METADATA, boundaries=tokenizer.facts.boundaries))


READER = Reader((), _recognises, read=lambda path, _: _read(path))


# Exporting


def drop_in_file(tokenizer: TokenizerData, sequence_length: int) -> bytes:
    """Make the file that Undertale loads, which pads and cuts every text to `sequence_length`."""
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


def _refusal(tokenizer: TokenizerData) -> str | None:
    if tokenizer.form is not UNDERTALE_FORM:
        return "Undertale needs its own control tokens and [NEXT]. Train with algorithm undertale."
    if not all(token.stored for token in tokenizer.tokens):
        return "Undertale draws random ids below the size, and this tokenizer leaves some unused."
    return None


def _files(tokenizer: TokenizerData) -> Files:
    return {FILE: drop_in_file(tokenizer, _sequence_length(tokenizer))}


def _verify(tokenizer: TokenizerData, folder: Path, texts: list[str]) -> list[str]:
    length = _sequence_length(tokenizer)
    ours = (
        ids[:length] + [0] * (length - len(ids))
        for ids in as_lists(tokenizer.backend.encode_batch(texts, plain=False))
    )
    require_same_ids(texts, ours, ids_from_file(folder / FILE, texts))
    return [f"The file pads or cuts every text to {length:,} tokens, as Undertale's model needs."]


def _sequence_length(tokenizer: TokenizerData) -> int:
    """Give the fixed length that the tokenizer's file had, or else Undertale's usual one."""
    length: int = (tokenizer.spec.get("truncation") or {}).get("max_length", SEQUENCE_LENGTH)
    return length


FORMAT = Format(
    name="undertale",
    summary="A drop-in tokenizer file for Undertale, with its fixed length.",
    refusal=_refusal,
    files=_files,
    verify=_verify,
    proof="Loaded in tokenizers and compared id for id, padding included, on {texts}.",
    snippets=lambda _: [TOKENIZERS_SNIPPET],
    read=lambda folder: _read(folder / FILE),
)
