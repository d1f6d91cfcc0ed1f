"""Reading the files of a tokenizer, within limits, and writing their JSON."""

import gzip
import json
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.config import CONFIG_FILES, SETTINGS, Config
from tokenloom.tokenizer.facts import MAX_VOCAB_SIZE

MAX_FILE_BYTES = 256 * 2**20


def read_bytes(path: Path) -> bytes:
    """The contents of a file, unpacked if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise TokenloomError(f"{path.name} cannot be read: {cause}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(path)
    return data


@contextmanager
def unzipped(archive: Path) -> Iterator[Path]:
    """A temporary folder of its files, such as those of an export that the app has zipped."""
    with tempfile.TemporaryDirectory(prefix="tokenloom-") as scratch:
        folder = Path(scratch, archive.stem.strip(".") or "tokenizer")
        try:
            with zipfile.ZipFile(archive) as zipped:
                if sum(member.file_size for member in zipped.infolist()) > MAX_FILE_BYTES:
                    raise _too_large(archive)
                zipped.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise TokenloomError(f"{archive.name} cannot be unzipped: {error}.") from error
        # A file manager zips the folder itself, and not only what is in it.
        tops = list(folder.glob("[!._]*"))
        yield tops[0] if len(tops) == 1 and tops[0].is_dir() else folder


def _too_large(path: Path) -> TokenloomError:
    return TokenloomError(
        f"{path.name} holds over {MAX_FILE_BYTES // 2**20} MB, the limit for one file."
    )


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TokenloomError(f"{path.name} is not UTF-8 text (byte {error.start:,}).") from error


def read_lines(path: Path) -> list[str]:
    """Only a line feed ends a line: the other breaks that Python knows can be tokens."""
    lines = read_text(path).replace("\r\n", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def read_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise TokenloomError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(value, dict):
        raise TokenloomError(f"{path.name} is not a JSON object.")
    return value


def read_config(folder: Path, names: Iterable[str] = CONFIG_FILES) -> Config:
    paths = [folder / name for name in names if name in CONFIG_FILES and (folder / name).is_file()]
    if folder / SETTINGS in paths:
        read_object(folder / SETTINGS)
    return {path.name: read_bytes(path) for path in paths}


def check_ids(ids: Collection[object], path: Path) -> None:
    """Libraries keep a table as long as the highest id, so one stray number could fill memory."""
    numbers = [id for id in ids if type(id) is int]
    if len(numbers) < len(ids):
        raise TokenloomError(f"{path.name} contains a token id that is not a whole number.")
    if min(numbers, default=0) < 0:
        raise TokenloomError(f"{path.name} contains a negative token id.")
    if (size := max(numbers, default=0) + 1) > MAX_VOCAB_SIZE:
        raise TokenloomError(
            f"{path.name} has a vocabulary of {size:,} entries. The limit is {MAX_VOCAB_SIZE:,}."
        )


def json_bytes(value: object, *, indent: int | None = None) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=indent).encode() + b"\n"
