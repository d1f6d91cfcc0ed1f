"""Writing that either finishes or leaves nothing, and names that are safe to write under.

A file or folder is written as a hidden draft beside its final name, and then renamed.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from tokenloom.errors import Option, TokenloomError

AnyPath = str | os.PathLike[str]

UNFINISHED_PREFIX = ".unfinished-"

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_NAME = 60


class WriteError(TokenloomError):
    """The operating system refused to write a file or folder."""


@contextmanager
def new_file(path: AnyPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield the path of a draft file, which becomes `path` if the block succeeds."""
    target = Path(path).expanduser()
    with _draft_of(target, overwrite) as draft:
        yield draft
        draft.replace(target)


@contextmanager
def new_folder(path: AnyPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder, which becomes `path` if the block succeeds.

    With `overwrite`, only entries of the same name are replaced, so naming a folder that also
    holds other work loses none of it.
    """
    target = Path(path).expanduser()
    with _draft_of(target, overwrite) as draft:
        draft.mkdir()
        yield draft
        if not target.is_dir():
            draft.rename(target)
            return
        replaced = Path(tempfile.mkdtemp(dir=draft.parent))
        for entry in sorted(draft.iterdir()):
            if (old := target / entry.name).is_dir():
                old.rename(replaced / entry.name)
            entry.replace(old)


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Refuse an unwritable output before long work begins, not when there is a result to lose."""
    try:
        if not overwrite:
            _refuse_to_overwrite(path)
        above = (place for place in path.absolute().parents if place.exists())
        probe_folder(path if path.is_dir() else next(above, path))
    except OSError as error:
        raise _write_error(path, error) from error


def probe_folder(folder: Path) -> None:
    """Write a few bytes in `folder` and remove them. Raises `OSError` if that fails."""
    with tempfile.TemporaryFile(prefix=UNFINISHED_PREFIX, dir=folder) as probe:
        os.write(probe.fileno(), b"probe")


@contextmanager
def save_or_fall_back(save: Callable[[Path], object]) -> Iterator[None]:
    """If the block fails to save a result, call `save` with a temporary folder instead.

    The temporary folder is often on another disk. The error is still raised, and says where the
    result went.
    """
    try:
        yield
    except TokenloomError as error:
        if fallback := _save_in_temporary_folder(save):
            raise TokenloomError(
                error, f" The result is in {fallback} instead: move it somewhere lasting."
            ) from error
        raise


def safe_name(label: str, taken: Collection[str] = ()) -> str:
    """Turn a label into a folder name that is valid on every system and is not yet taken.

    Names that differ only in letter case count as the same.

    >>> safe_name("openai-community/gpt2"), safe_name("../.."), safe_name("NUL")
    ('openai-community-gpt2', 'tokenizer', '_NUL')
    >>> safe_name("BPE-512", taken=["bpe-512"])
    'BPE-512-2'
    """
    stem = (
        re.sub(r"[^\w.-]+", "-", label, flags=re.ASCII)[:_LONGEST_NAME].strip(".-") or "tokenizer"
    )
    if _WINDOWS_DEVICE.match(stem):
        stem = f"_{stem}"
    used = {name.lower() for name in taken}
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in candidates if name.lower() not in used)


@contextmanager
def _draft_of(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an unused path in a hidden folder on the target's disk, and clean up afterwards."""
    try:
        if not overwrite:
            _refuse_to_overwrite(target)
        beside = target if target.is_dir() else target.parent
        beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=UNFINISHED_PREFIX, dir=beside) as scratch:
            yield Path(scratch) / "draft"
    except (OSError, WriteError) as error:
        # Report a failure inside a draft under the name that the user gave, not the draft's.
        cause = error.__cause__ if isinstance(error, WriteError) else error
        raise _write_error(target, cause) from cause


def _refuse_to_overwrite(path: Path) -> None:
    """Raise if `path` is a file, or a folder that is not empty."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise TokenloomError(
            "already exists. Choose another name, or replace it with ",
            Option("overwrite", True),
            ".",
            place=path,
        )


def _write_error(path: Path, cause: BaseException | None) -> WriteError:
    why = getattr(cause, "strerror", None) or cause
    return WriteError(f"cannot be written: {why}. Make room, or choose another place.", place=path)


def _save_in_temporary_folder(save: Callable[[Path], object]) -> Path | None:
    with suppress(OSError):
        folder = Path(tempfile.mkdtemp(prefix="tokenloom-"))
        with suppress(TokenloomError):
            save(folder)
            return folder
        folder.rmdir()
    return None
