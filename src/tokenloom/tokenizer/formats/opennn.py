"""OpenNN's folder: GPT-2's pair of files and a table of special tokens.

OpenNN keeps id 0 for padding, so each id that it gives is one more than the id in its files.
"""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.formats import gpt2
from tokenloom.tokenizer.formats.format import (
    Files,
    Format,
    Reader,
    as_lists,
    byte_level_refusal,
    check_file_ids,
    encoding_file,
    plain_name,
    read_encoding,
    read_lines,
    require_same_ids,
    spec_from_merges,
)
from tokenloom.tokenizer.formats.huggingface import tokenizer_of
from tokenloom.tokenizer.pipeline import NFC

SPECIAL_FILE = "qwen3_special.tsv"
FILES = (gpt2.VOCAB_FILE, gpt2.MERGES_FILE, SPECIAL_FILE)
PAD_TOKEN = "[PAD]"
_IDS_NOTE = f"Its ids are OpenNN's: each is one higher than in its files, as 0 is {PAD_TOKEN}."

_QWEN, _GPT2 = BOUNDARIES["qwen"].pattern, BOUNDARIES["gpt2"].pattern
_QWEN3_SNIPPET = """\
from tokenloom.compat.opennn import Qwen3Tokenizer

tokenizer = Qwen3Tokenizer(".")  # The class of the same name in OpenNN takes the same folder.
ids = tokenizer.encode(text)"""
_BYTE_PAIR_SNIPPET = """\
from tokenloom.compat.opennn import BytePairTokenizer

tokenizer = BytePairTokenizer("vocab.json", "merges.txt")  # As in OpenNN.
tokenizer.set_special_tokens({special!r})
ids = tokenizer.encode(text)"""


# Reading


def read(folder: Path, boundaries: str | None = None) -> TokenizerData:
    """Read OpenNN's folder, with the ids that OpenNN gives.

    The pattern is Qwen3's, with NFC, unless `boundaries` or an `encoding.json` names another.
    """
    vocab = gpt2.read_vocabulary(folder / gpt2.VOCAB_FILE)
    special = read_special_tokens(folder / SPECIAL_FILE, vocab)
    encoding = read_encoding(folder, boundaries)
    encoding.setdefault("pattern", _QWEN)
    encoding["special_tokens"] = _shifted(special, 1)
    merges = gpt2.parse_merges(read_lines(folder / gpt2.MERGES_FILE))
    gpt2.require_every_merge(vocab.keys() - special.keys(), merges, folder / gpt2.MERGES_FILE)
    spec = spec_from_merges(
        {PAD_TOKEN: 0} | _shifted(vocab, 1),
        merges,
        normalizers=(NFC,) if encoding["pattern"] == _QWEN else (),
        **encoding,
    )
    return tokenizer_of(spec).with_facts(notes=(_IDS_NOTE,))


def read_special_tokens(path: Path, vocab: Mapping[str, int]) -> dict[str, int]:
    """Read the table of special tokens and their ids, and check it against the vocabulary."""
    token_by_id = {id: token for token, id in vocab.items()}
    special = {}
    for line in read_lines(path):
        number, _, token = line.partition("\t")
        if not token:
            continue
        try:
            id = int(number)
        except ValueError as error:
            raise TokenloomError(
                f'Qwen3 special-token id: invalid integer value "{number}".'
            ) from error
        if id < 0:
            raise TokenloomError("Special-token file contains a negative token id.")
        if token_by_id.setdefault(id, token) != token:
            raise TokenloomError("Special-token id collides with the base vocabulary.")
        special[token] = id
    check_file_ids(special.values(), path)
    return special


def _shifted(ids: Mapping[str, int], by: int) -> dict[str, int]:
    """Add `by` to every id, and drop any token whose id would be negative."""
    return {token: id + by for token, id in ids.items() if id + by >= 0}


READER = Reader(
    (SPECIAL_FILE,),
    recognises=lambda path: plain_name(path) in FILES and path.with_name(SPECIAL_FILE).is_file(),
    read=lambda path, boundaries: read(path.parent, boundaries),
)


# Exporting


def _refusal(tokenizer: TokenizerData) -> str | None:
    is_qwen = tokenizer.is_byte_level_bpe and tokenizer.pipeline.pattern == _QWEN
    if reason := byte_level_refusal(tokenizer, normalizers=["NFC"] if is_qwen else []):
        return reason
    if not is_qwen and tokenizer.pipeline.pattern != _GPT2:
        return (
            "OpenNN cuts text only by the qwen or gpt2 boundaries. Train with one of those, "
            "and with no limit on digits."
        )
    return gpt2.merges_refusal(tokenizer)


def _files(tokenizer: TokenizerData) -> Files:
    model, by = tokenizer.spec["model"], -_has_pad_first(tokenizer)
    special = _shifted(tokenizer.pipeline.added_ids, by)
    table = "".join(f"{id}\t{token}\n" for token, id in special.items())
    return {
        **gpt2.pair_of_files(_shifted(model["vocab"], by) | special, model["merges"]),
        SPECIAL_FILE: table.encode(),
        **encoding_file(tokenizer),
    }


def _verify(tokenizer: TokenizerData, folder: Path, texts: list[str]) -> list[str]:
    shift = int(not _has_pad_first(tokenizer))
    limits = ["OpenNN keeps id 0 for `[PAD]`, so its ids are those in the files plus one."]
    if tokenizer.pipeline.pattern == _QWEN:
        texts = [unicodedata.normalize("NFC", text) for text in texts]
        limits.append("Give it text in Unicode's NFC form, as Qwen3 expects. The texts were in it.")
    ours = as_lists(ids + shift for ids in tokenizer.backend.encode_batch(texts, plain=False))
    theirs = read(folder).backend.encode_batch(texts, plain=False)
    require_same_ids(texts, ours, as_lists(theirs))
    limits.append(
        "OpenNN's C++ takes nearly every character beyond ASCII for a letter, "
        "so it may cut other scripts' digits, spaces and punctuation differently."
    )
    if lost := sum(left.startswith("#") for left, _ in tokenizer.spec["model"]["merges"]):
        limits.append(
            f"OpenNN's C++ skips merges that start with `#`, of which there are {lost:,} here. "
            "It gives other ids for text that needs one."
        )
    return limits


def _snippets(tokenizer: TokenizerData) -> list[str]:
    if tokenizer.pipeline.pattern == _QWEN:
        return [_QWEN3_SNIPPET]
    return [_BYTE_PAIR_SNIPPET.format(special=list(tokenizer.pipeline.added_ids))]


def _has_pad_first(tokenizer: TokenizerData) -> bool:
    """Say whether a tokenizer's ids are OpenNN's already, as when it came from such a folder."""
    return tokenizer.tokens[0].stored == PAD_TOKEN and 0 not in tokenizer.special_ids


FORMAT = Format(
    name="opennn",
    summary="The three files of OpenNN's Qwen3Tokenizer and BytePairTokenizer.",
    refusal=_refusal,
    files=_files,
    verify=_verify,
    proof="Read back by OpenNN's file rules and compared id for id on {texts}.",
    snippets=_snippets,
    read=read,
    most_added_ids=1,
)
