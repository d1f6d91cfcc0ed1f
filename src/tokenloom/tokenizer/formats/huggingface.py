"""Hugging Face's folder: `tokenizer.json` and the config that transformers reads."""

import re
from math import fsum, isclose
from pathlib import Path

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.config import ROLES, SETTINGS, role_token, settings_of
from tokenloom.tokenizer.engine import compile_json, plain_failures
from tokenloom.tokenizer.formats.files import json_bytes, read_config, read_text
from tokenloom.tokenizer.formats.format import Files, Format, as_lists, difference
from tokenloom.tokenizer.formats.tokenizer_json import read_spec, tokenizer_of
from tokenloom.tokenizer.specs import as_json
from tokenloom.tokenizer.tokenizer import Tokenizer

FILE = "tokenizer.json"

_TRANSFORMERS = """\
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(".")
ids = tokenizer(text, add_special_tokens=False)["input_ids"]"""

TOKENIZERS_SNIPPET = """\
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file("tokenizer.json")
if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
    tokenizer = tokenizer.compile()
ids = tokenizer.encode(text, add_special_tokens=False).ids"""

_SPELLINGS = (
    "Text that spells a control token or a byte token, such as `<0x41>`, may be read as that "
    "token here, where sentencepiece reads it as text."
)
_TIES = "Where two ways to cut a text score the same, tokenizers may take the other one."


def ids_from_file(path: Path, texts: list[str]) -> list[list[int]]:
    """What tokenizers makes of the file exactly as it was written."""
    encoder = compile_json(read_text(path))
    with plain_failures("tokenizers cannot encode with the file"):
        return [found.ids for found in encoder.encode_batch(texts, add_special_tokens=False)]


def _refusal(tokenizer: Tokenizer) -> str | None:
    try:
        _ = tokenizer.spec
    except TokenloomError as error:
        return str(error)
    return None


def _files(tokenizer: Tokenizer) -> Files:
    spec = tokenizer.spec | {"padding": None, "truncation": None}
    return {**tokenizer.config, FILE: as_json(spec), SETTINGS: _settings(tokenizer)}


def _settings(tokenizer: Tokenizer) -> bytes:
    """The source's own settings if they are whole, or else ours beneath them."""
    own = settings_of(tokenizer.config)
    if "tokenizer_class" in own and "auto_map" not in own:
        return tokenizer.config[SETTINGS]
    # transformers would start to match a token that it is told of, so only added ones are named.
    added = {token["content"] for token in tokenizer.spec["added_tokens"]}
    roles = {key: role_token(role, added, tokenizer.config) for role, (key, _) in ROLES.items()}
    roles["pad_token"] = roles["pad_token"] or roles["eos_token"]
    if tokenizer.unknown_id is not None:
        roles["unk_token"] = tokenizer.tokens[tokenizer.unknown_id].stored
    settings = {
        "clean_up_tokenization_spaces": False,
        **{key: token for key, token in roles.items() if token in added},
        **{key: value for key, value in own.items() if key != "auto_map"},
        "tokenizer_class": "PreTrainedTokenizerFast",
    }
    return json_bytes(settings, indent=2)


def _verify(tokenizer: Tokenizer, folder: Path, texts: list[str]) -> list[str]:
    ours, theirs = as_lists(tokenizer.encode_batch(texts)), ids_from_file(folder / FILE, texts)
    differing = [case for case in zip(texts, ours, theirs, strict=True) if case[1] != case[2]]
    if not tokenizer.model.sentencepiece:
        if differing:
            raise difference(*differing[0])
        return []
    spelled = re.compile("|".join(["<0x[0-9A-F]{2}>", *map(re.escape, _control(tokenizer))]))
    unspelled = [case for case in differing if not spelled.search(case[0])]
    for case in unspelled:
        if not _is_tie(tokenizer, *case[1:]):
            raise difference(*case)
    limits = [f"{_SPELLINGS} {len(differing) - len(unspelled):,} of the texts differed so."]
    if tokenizer.spec["model"]["type"] == "Unigram":
        limits.append(f"{_TIES} {len(unspelled):,} of the texts differed so.")
    return limits


def _control(tokenizer: Tokenizer) -> list[str]:
    return [token["content"] for token in tokenizer.spec["added_tokens"] if token["special"]]


def _is_tie(tokenizer: Tokenizer, ours: list[int], theirs: list[int]) -> bool:
    model = tokenizer.spec["model"]
    if model["type"] != "Unigram" or tokenizer.decode(ours) != tokenizer.decode(theirs):
        return False
    our_score, their_score = (fsum(model["vocab"][id][1] for id in ids) for ids in (ours, theirs))
    # sentencepiece adds its scores up in single precision.
    return isclose(our_score, their_score, rel_tol=1e-5)


HUGGINGFACE = Format(
    name="huggingface",
    summary="tokenizer.json and its config, for transformers and tokenizers.",
    refusal=_refusal,
    files=_files,
    verify=_verify,
    proof="Loaded in tokenizers and compared id for id on {texts}.",
    snippets=lambda _: [_TRANSFORMERS, TOKENIZERS_SNIPPET],
    read=lambda folder: tokenizer_of(read_spec(folder / FILE), read_config(folder)),
)
