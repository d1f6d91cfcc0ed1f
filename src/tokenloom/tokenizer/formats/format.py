"""What a file format must provide, and the code that several formats share.

A `Format` writes an export, and a `Reader` loads another library's files. The shared code reads
files within limits, compares ids to verify an export, and handles the `encoding.json` of formats
that hold only a byte-level BPE and one regular expression.
"""

import gzip
import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenloom.atomic import temporary_folder
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import find_boundaries
from tokenloom.tokenizer.config import (
    CONFIG_FILES,
    ROLES_FILE,
    SETTINGS_FILE,
    TEMPLATES_FOLDER,
    Config,
    is_config_file,
)
from tokenloom.tokenizer.data import MAX_VOCAB_SIZE, TokenizerData
from tokenloom.tokenizer.ids import Ids
from tokenloom.tokenizer.pipeline import BYTE_LEVEL, Pipeline, split_by
from tokenloom.tokenizer.spec import Spec, Step, bpe_model

MAX_FILE_BYTES = 256 * 2**20
ENCODING_FILE = "encoding.json"
"""The file for what ranks and merges leave out: the pre-tokenizer's pattern and special tokens."""
_EXCERPT_CHARACTERS = 60

Files = dict[str, bytes]
"""The contents of files, by name."""


@dataclass(frozen=True)
class Format:
    """A file format that a tokenizer can be exported in."""

    name: str
    summary: str
    refusal: Callable[[TokenizerData], str | None]
    """Gives a sentence on why the format cannot hold a tokenizer, or `None` if it can."""
    files: Callable[[TokenizerData], Files]
    """Makes the files for a tokenizer."""
    verify: Callable[[TokenizerData, Path, list[str]], list[str]]
    """Tries a written folder on texts. Raises on a difference, or gives the limits for the card."""
    proof: str
    """A sentence on what `verify` shows, in which `{texts}` stands for the texts it was given."""
    snippets: Callable[[TokenizerData], list[str]]
    """Gives Python snippets for the card. Run in the folder, each turns `text` into `ids`."""
    read: Callable[[Path], TokenizerData]
    """Reads a folder that `files` filled."""
    most_added_ids: int = 0
    """How many ids the format's library may put before the tokenizer's own."""
    holds_chat_template: bool = False
    libraries: Callable[[], str] = lambda: ""
    """Fills `{libraries}` in `proof`, where that depends on what is installed."""


@dataclass(frozen=True)
class Reader:
    """How `load_tokenizer` finds and reads another library's files."""

    main_files: tuple[str, ...]
    """Glob patterns for the file to read when a folder is named."""
    recognises: Callable[[Path], bool]
    read: Callable[[Path, str | None], TokenizerData]
    """Takes the file, and any boundaries that the user named."""
    takes_config: Callable[[Path], bool] = lambda _: False
    """Says whether a model's config beside this file belongs to it."""
    has_every_step: bool = False
    """Whether the file says how text is cut and what goes round it, so that a config need not."""


# Reading and writing files


def plain_name(path: Path) -> str:
    """Give a file's name in lower case and without `.gz`, for recognising it."""
    return path.name.lower().removesuffix(".gz")


def read_bytes(path: Path, first: int | None = None) -> bytes:
    """Read a file of at most `MAX_FILE_BYTES`, or its `first` bytes. A `.gz` is unpacked."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(first or MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise TokenloomError(f"cannot be read: {cause}.", place=path.name) from error
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(path)
    return data


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TokenloomError(
            f"is not UTF-8 text (byte {error.start:,}).", place=path.name
        ) from error


def read_lines(path: Path) -> list[str]:
    """Read a file's lines. Only a line feed ends one: Python's other line breaks can be tokens."""
    lines = read_text(path).replace("\r\n", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def read_object(path: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    try:
        value = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise TokenloomError(f"is not valid JSON: {error}.", place=path.name) from error
    if not isinstance(value, dict):
        raise TokenloomError("is not a JSON object.", place=path.name)
    return value


def read_config(folder: Path, names: Iterable[str] | None = None) -> Config:
    """Read a folder's config files, or only those among `names`. Settings must be valid JSON."""
    if names is None:
        templates = sorted((folder / TEMPLATES_FOLDER).glob("*"))
        names = [*CONFIG_FILES, *(f"{TEMPLATES_FOLDER}/{path.name}" for path in templates)]
    found = [name for name in names if is_config_file(name) and (folder / name).is_file()]
    for name in {SETTINGS_FILE, ROLES_FILE}.intersection(found):
        read_object(folder / name)
    return {name: read_bytes(folder / name) for name in found}


@contextmanager
def unzipped(archive: Path) -> Iterator[Path]:
    """Unpack a zip, such as an export from the app, and yield the temporary folder of its files."""
    with temporary_folder() as scratch:
        folder = Path(scratch, archive.stem.strip(".") or "tokenizer")
        try:
            with zipfile.ZipFile(archive) as zipped:
                if sum(member.file_size for member in zipped.infolist()) > MAX_FILE_BYTES:
                    raise _too_large(archive)
                zipped.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise TokenloomError(f"cannot be unzipped: {error}.", place=archive.name) from error
        # A file manager zips the folder itself, and not only what is in it.
        tops = list(folder.glob("[!._]*"))
        yield tops[0] if len(tops) == 1 and tops[0].is_dir() else folder


def _too_large(path: Path) -> TokenloomError:
    return TokenloomError(
        f"holds over {MAX_FILE_BYTES // 2**20} MB, the limit for one file.", place=path.name
    )


def check_file_ids(ids: Collection[object], path: Path) -> None:
    """Refuse ids that are not whole numbers, are negative, or are too high.

    Libraries keep a table as long as the highest id, so one stray number could fill memory.
    """
    numbers = [id for id in ids if type(id) is int]
    if len(numbers) < len(ids):
        raise TokenloomError("contains a token id that is not a whole number.", place=path.name)
    if min(numbers, default=0) < 0:
        raise TokenloomError("contains a negative token id.", place=path.name)
    if (size := max(numbers, default=0) + 1) > MAX_VOCAB_SIZE:
        raise TokenloomError(
            f"has a vocabulary of {size:,} entries. The limit is {MAX_VOCAB_SIZE:,}.",
            place=path.name,
        )


def json_bytes(value: object, *, indent: int | None = None) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=indent).encode() + b"\n"


# Verifying an export


def require_same_ids(
    texts: Sequence[str], ours: Iterable[list[int]], theirs: Iterable[list[int]]
) -> None:
    """Raise an error for the first text on which the tokenizer and the exported files differ."""
    for text, expected, found in zip(texts, ours, theirs, strict=True):
        if expected != found:
            raise difference(text, expected, found)


def difference(text: str, ours: list[int], theirs: list[int]) -> TokenloomError:
    """Make the error that shows where the files' ids first differ from the tokenizer's.

    >>> print(difference("abc", [1, 2, 3], [1, 9]))
    From token 2 of 'abc', the files give ids [9] where the tokenizer gives [2, 3].
    """
    unequal = (
        at for at, (our, their) in enumerate(zip(ours, theirs, strict=False)) if our != their
    )
    at = next(unequal, min(len(ours), len(theirs)))
    excerpt = repr(text[:_EXCERPT_CHARACTERS]) + ("..." if len(text) > _EXCERPT_CHARACTERS else "")
    return TokenloomError(
        f"From token {at + 1:,} of {excerpt}, the files give ids {theirs[at : at + 5]} "
        f"where the tokenizer gives {ours[at : at + 5]}."
    )


def as_lists(arrays: Iterable[Ids]) -> Iterable[list[int]]:
    return (array.tolist() for array in arrays)


# Formats that hold only a byte-level BPE


def byte_level_refusal(
    tokenizer: TokenizerData, *, normalizers: Collection[str] = ()
) -> str | None:
    """Say why a format for byte-level BPEs cannot hold a tokenizer, or give `None` if it can.

    `normalizers` lists the types of normalizer that the format allows.
    """
    if not tokenizer.is_byte_level_bpe:
        return "It holds only a byte-level BPE."
    pipeline = tokenizer.pipeline
    if pipeline.pattern is None:
        return (
            "It holds one expression for the boundaries, and this tokenizer cuts in several steps."
        )
    if lost := [kind for kind in pipeline.normalizer_types if kind not in normalizers]:
        return f"It has no place for this tokenizer's normalizer ({', '.join(lost)})."
    if any(t.lstrip or t.rstrip or t.single_word for t in pipeline.added_tokens):
        return "It has no place for special tokens that depend on the text beside them."
    return None


def encoding_file(tokenizer: TokenizerData) -> Files:
    """Make a tokenizer's `encoding.json`."""
    encoding = {
        "pattern": tokenizer.pipeline.pattern,
        "special_tokens": tokenizer.pipeline.added_ids,
        "always_special": tokenizer.pipeline.special_tokens,
    }
    return {ENCODING_FILE: json_bytes(encoding, indent=2)}


def read_encoding(folder: Path, boundaries: str | None = None) -> dict[str, Any]:
    """Read keywords for `spec_from_merges` from any `encoding.json`. `boundaries` overrides it."""
    path = folder / ENCODING_FILE
    encoding = read_object(path) if path.is_file() else {}
    check_file_ids(encoding.get("special_tokens", {}).values(), path)
    pattern = boundaries or encoding.get("pattern")
    return encoding | ({"pattern": find_boundaries(pattern).pattern} if pattern else {})


def spec_from_merges(
    vocab: Mapping[str, int],
    merges: Sequence[Sequence[str]],
    *,
    pattern: str,
    special_tokens: Mapping[str, int],
    always_special: Collection[str] = (),
    normalizers: tuple[Step, ...] = (),
    ignore_merges: bool = False,
) -> Spec:
    """Make the spec of a byte-level BPE from its vocabulary, merges and pattern.

    The `special_tokens` are control tokens, except for those in `always_special`. They all go into
    the vocabulary too, or tokenizers would give them other ids.
    """
    pipeline = Pipeline(normalizers, (split_by(pattern), BYTE_LEVEL)).with_tokens(
        control=(token for token in special_tokens if token not in always_special),
        special=(token for token in special_tokens if token in always_special),
    )
    model = bpe_model({**vocab, **special_tokens}, merges, ignore_merges=ignore_merges)
    return pipeline.write(model, decoder=BYTE_LEVEL)
