"""GPT-2's pair of files: `vocab.json` and `merges.txt`."""

import re
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.tokenizer.config import CLASSES, class_of, settings_of
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.formats.format import (
    Files,
    Format,
    Reader,
    as_lists,
    byte_level_refusal,
    check_file_ids,
    encoding_file,
    json_bytes,
    read_config,
    read_encoding,
    read_lines,
    read_object,
    require_same_ids,
    spec_from_merges,
)
from tokenloom.tokenizer.formats.huggingface import tokenizer_of
from tokenloom.tokenizer.pipeline import NFC
from tokenloom.tokenizer.spec import ALPHABET

VOCAB_FILE = "vocab.json"
MERGES_FILE = "merges.txt"

_HEADER = "#version"
_BRACKETED = re.compile(r"<.+>|\[.+\]")
_SNIPPET = """\
import json
from pathlib import Path

from tokenizers import Tokenizer


def read(name):
    return Path(name).read_text(encoding="utf-8")


encoding = json.loads(read("encoding.json"))
vocab, merges = json.loads(read("vocab.json")), read("merges.txt").split("\\n")[1:-1]
pattern = {"Regex": encoding["pattern"]}
split = dict(type="Split", pattern=pattern, behavior="Isolated", invert=False)
to_bytes = dict(type="ByteLevel", add_prefix_space=False, trim_offsets=False, use_regex=False)
tokenizer = Tokenizer.from_str(json.dumps({
    "version": "1.0",
    "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, to_bytes]},
    "decoder": to_bytes,
}))
tokenizer.add_special_tokens(list(encoding["special_tokens"]))
if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
    tokenizer = tokenizer.compile()
ids = tokenizer.encode(text).ids"""


# Reading


def read(vocab_file: Path, merges_file: Path, boundaries: str | None = None) -> TokenizerData:
    """Read a byte-level BPE from its pair of files.

    The files hold no pre-tokenizer. Its pattern comes from `boundaries`, or else from an
    `encoding.json` beside them. Failing both it is GPT-2's, or Qwen's if the config says so.
    """
    vocab, merges = read_vocabulary(vocab_file), parse_merges(read_lines(merges_file))
    if ALPHABET[ord(" ")] not in vocab or any(right.endswith("</w>") for _, right in merges):
        raise TokenloomError(
            "is not in GPT-2's byte alphabet, so these files do not say how "
            "its text is spelled. Load the model's tokenizer.json instead.",
            place=vocab_file.name,
        )
    is_qwen = class_of(settings_of(read_config(vocab_file.parent))) is CLASSES["Qwen2"]
    defaults: dict[str, Any] = {
        "pattern": BOUNDARIES["qwen" if is_qwen else "gpt2"].pattern,
        "special_tokens": _control_tokens(vocab, merges),
    }
    encoding = defaults | read_encoding(vocab_file.parent, boundaries)
    require_every_merge(vocab.keys() - encoding["special_tokens"].keys(), merges, merges_file)
    return tokenizer_of(
        spec_from_merges(vocab, merges, normalizers=(NFC,) if is_qwen else (), **encoding)
    )


def require_every_merge(tokens: Set[str], merges: list[list[str]], path: Path) -> None:
    """Raise if two tokens join into a third that no merge makes, as when the file is cut off."""
    unmade = tokens - {left + right for left, right in merges}
    lost = [
        token
        for token in unmade
        if any(token[:at] in tokens and token[at:] in tokens for at in range(1, len(token)))
    ]
    if lost:
        raise TokenloomError(
            f"has no merge for {len(lost):,} of the vocabulary's tokens, so it is cut off or from "
            "another tokenizer. Copy or export it again.",
            place=path.name,
        )


def read_vocabulary(path: Path) -> dict[str, int]:
    """Read a `vocab.json`, whose ids must be valid and distinct."""
    vocab = read_object(path)
    check_file_ids(vocab.values(), path)
    if len(set(vocab.values())) < len(vocab):
        raise TokenloomError("contains duplicate token ids.", place=path.name)
    return vocab


def parse_merges(lines: Iterable[str]) -> list[list[str]]:
    """Parse the lines of a `merges.txt` into pairs, best first.

    A repeated merge keeps its first place, and only the header is a comment.

    >>> parse_merges(["#version: 0.2", "# #", "", "a b", "# #"])
    [['#', '#'], ['a', 'b']]
    """
    merges = (line for line in lines if " " in line and not line.startswith(f"{_HEADER}:"))
    return [line.split(" ", 1) for line in dict.fromkeys(merges)]


def _control_tokens(vocab: Mapping[str, int], merges: list[list[str]]) -> dict[str, int]:
    """Guess the control tokens: those in angle or square brackets that no merge makes."""
    made = {left + right for left, right in merges}
    return {t: id for t, id in vocab.items() if t not in made and _BRACKETED.fullmatch(t)}


def _read_folder(folder: Path) -> TokenizerData:
    return read(folder / VOCAB_FILE, folder / MERGES_FILE)


def _pair_beside(path: Path) -> tuple[Path, Path]:
    """Find both files from either. Trainers put the same prefix, chosen by the user, on both."""
    prefix = path.name.removesuffix(VOCAB_FILE).removesuffix(MERGES_FILE)
    return path.with_name(prefix + VOCAB_FILE), path.with_name(prefix + MERGES_FILE)


READER = Reader(
    (f"*{VOCAB_FILE}",),
    recognises=lambda path: (
        path.name in (VOCAB_FILE, MERGES_FILE) or _pair_beside(path)[1].is_file()
    ),
    read=lambda path, boundaries: read(*_pair_beside(path), boundaries),
    takes_config=lambda _: True,
)


# Exporting


def merges_refusal(tokenizer: TokenizerData) -> str | None:
    """Say why a `merges.txt` cannot hold a BPE's merges, or give `None` if it can."""
    model = tokenizer.spec["model"]
    if model.get("ignore_merges"):
        return "It holds only merges, and this tokenizer also looks whole chunks up."
    if any(left.startswith(_HEADER) for left, _ in model["merges"]):
        return f'A merge starts with "{_HEADER}", which readers of merges.txt take for its header.'
    return None


def pair_of_files(vocab: Mapping[str, int], merges: Iterable[Iterable[str]]) -> Files:
    """Make `vocab.json` and `merges.txt`."""
    lines = [f"{_HEADER}: 0.2", *map(" ".join, merges), ""]
    by_id = dict(sorted(vocab.items(), key=lambda entry: entry[1]))
    return {VOCAB_FILE: json_bytes(by_id), MERGES_FILE: "\n".join(lines).encode()}


def _files(tokenizer: TokenizerData) -> Files:
    model = tokenizer.spec["model"]
    vocab = model["vocab"] | tokenizer.pipeline.added_ids
    return pair_of_files(vocab, model["merges"]) | encoding_file(tokenizer)


def _verify(tokenizer: TokenizerData, folder: Path, texts: list[str]) -> list[str]:
    theirs = _read_folder(folder).backend.encode_batch(texts, plain=False)
    require_same_ids(
        texts, as_lists(tokenizer.backend.encode_batch(texts, plain=False)), as_lists(theirs)
    )
    if tokenizer.pipeline.pattern == BOUNDARIES["gpt2"].pattern:
        return []
    return [
        "Loaders that assume GPT-2's expression give other ids. Use the one in `encoding.json`."
    ]


FORMAT = Format(
    name="gpt2",
    summary="vocab.json and merges.txt, with the expression and special tokens beside them.",
    refusal=lambda tokenizer: byte_level_refusal(tokenizer) or merges_refusal(tokenizer),
    files=_files,
    verify=_verify,
    proof="Read back into tokenizers and compared id for id on {texts}.",
    snippets=lambda _: [_SNIPPET],
    read=_read_folder,
)
