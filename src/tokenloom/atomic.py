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
    """The system refused to write."""


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Refuse an output before long work begins, rather than when there is a result to lose."""
    if not overwrite:
        _refuse_to_overwrite(path)
    above = (place for place in path.absolute().parents if place.exists())
    nearest = path if path.is_dir() else next(above, path)
    try:
        with tempfile.TemporaryFile(prefix=UNFINISHED_PREFIX, dir=nearest) as probe:
            os.write(probe.fileno(), b"probe")
    except OSError as error:
        raise _write_error(path, error) from error


def _refuse_to_overwrite(path: Path) -> None:
    """Raise if something of the user's is at `path`. An empty folder holds nothing."""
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


@contextmanager
def new_file(path: AnyPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a place to write a file, which becomes `path` if the block succeeds."""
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


@contextmanager
def _draft_of(target: Path, overwrite: bool) -> Iterator[Path]:
    try:
        if not overwrite:
            _refuse_to_overwrite(target)
        beside = target if target.is_dir() else target.parent
        beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=UNFINISHED_PREFIX, dir=beside) as scratch:
            yield Path(scratch) / "draft"
    except (OSError, WriteError) as error:
        # A failure inside a draft is told by the name that the user gave, not by the draft's.
        cause = error.__cause__ if isinstance(error, WriteError) else error
        raise _write_error(target, cause) from cause


def safe_name(label: str, taken: Collection[str] = ()) -> str:
    """A folder name on every system, which differs from those taken by more than letter case.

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
def save_or_fall_back(save: Callable[[Path], object]) -> Iterator[None]:
    """If the block cannot save, try the temporary folder, which is often on another disk."""
    try:
        yield
    except TokenloomError as error:
        if fallback := _save_in_temporary_folder(save):
            raise TokenloomError(
                error, f" The result is in {fallback} instead: move it somewhere lasting."
            ) from error
        raise


def _save_in_temporary_folder(save: Callable[[Path], object]) -> Path | None:
    with suppress(OSError):
        folder = Path(tempfile.mkdtemp(prefix="tokenloom-"))
        with suppress(TokenloomError):
            save(folder)
            return folder
        folder.rmdir()
    return None
