"""Writing that either finishes or leaves nothing, and names that are safe to write under.

A writer first claims its output with a lock, so that a second one is refused. It writes a draft in
a hidden folder on the same disk, and renames it. The system frees the lock of a killed writer, and
so tells a later one that the hidden folder can go.

A folder that exists cannot be renamed over: it may hold the user's own files, or be the working
directory. `_finish` replaces its entries so that no reader, ours or not, can open a mixture.
"""

from __future__ import annotations

import filecmp
import hashlib
import json
import os
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from tokenloom.errors import Option, TokenloomError

AnyPath = str | os.PathLike[str]

UNFINISHED_PREFIX = ".unfinished-"
RESUMABLE = "resumable"
"""The folder in a claim's hidden one that outlasts a stopped run, for the next to go on from."""

_RESUMABLE_SECONDS = 7 * 24 * 3600
_LOCK_SUFFIX = "-lock"
_REPLACEMENT = f"{UNFINISHED_PREFIX}replacement"
"""Inside a folder that is being replaced: the whole new result, until all of it is in place."""
_PLACEHOLDER = b"\xff tokenloom was stopped while it replaced this file. Run the command again.\n"
"""Valid in no format, not even as UTF-8."""
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_NAME = 60

_claims: dict[tuple[int, Path], Path] = {}
"""The hidden folder of each output that is claimed, by thread and output."""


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
def new_folder(
    path: AnyPath,
    *,
    overwrite: bool = False,
    replaces: Callable[[], Iterable[Path]] = tuple,
) -> Iterator[Path]:
    """Yield an empty folder, which becomes `path` if the block succeeds.

    With `overwrite`, only entries of the same name are replaced, so naming a folder that also
    holds other work loses none of it. `replaces` lists the old result's other files, which go too.
    """
    target = Path(path).expanduser()
    with _draft_of(target, overwrite) as draft:
        draft.mkdir()
        yield draft
        if not target.is_dir():
            draft.rename(target)
            return
        old = (file.relative_to(target) for file in replaces())
        stale = [file.as_posix() for file in old if not (draft / file.parts[0]).exists()]
        draft.with_name("stale.json").write_text(json.dumps(stale), encoding="utf-8")
        draft.parent.rename(target / _REPLACEMENT)
        try:
            _finish(target)
        except KeyboardInterrupt:
            _finish(target)
            raise


@contextmanager
def claim(path: AnyPath) -> Iterator[Path]:
    """Be the only writer of `path` during the block, and yield a hidden folder on its disk.

    A thread may claim again what it holds. What killed writers left there is finished or removed.
    """
    target = Path(path).expanduser()
    with reported_as(target):
        # A link to a folder is written through, but a link to a file is replaced.
        real = target.resolve() if target.is_dir() else target.parent.resolve() / target.name
    if (key := (threading.get_ident(), real)) in _claims:
        yield _claims[key]
        return
    digest = hashlib.sha256(os.fsencode(real.name.lower())).hexdigest()[:16]
    beside = real.parent / f"{UNFINISHED_PREFIX}{digest}"
    inside = real / f"{UNFINISHED_PREFIX}contents"
    with ExitStack() as stack:
        with reported_as(target):
            # Every writer must take the same lock, whether or not the folder exists by then.
            is_walled_in = real.is_dir() and not os.access(real.parent, os.W_OK)
            stack.enter_context(_parents_of(real))
            if not stack.enter_context(_locked(inside if is_walled_in else beside, wait=0.5)):
                raise TokenloomError(
                    "is being written by another run. Wait for that, or choose another place.",
                    place=target,
                )
            # A folder that exists may be the top of another disk.
            hidden = inside if real.is_dir() else beside
            stack.callback(_clear, hidden)
            _clear(beside, keep_resumable=hidden == beside)
            _clear(hidden)
            if (real / _REPLACEMENT).is_dir():
                _finish(real)
            hidden.mkdir(mode=0o700, exist_ok=True)
        if UNFINISHED_PREFIX not in str(real.parent):  # A draft holds nothing of other runs.
            with suppress(FileNotFoundError):
                for folder in (real.parent, real, Path(tempfile.gettempdir())):
                    _sweep(folder)
        _claims[key] = hidden
        stack.callback(_claims.pop, key)
        yield hidden


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a private temporary folder. If this process is killed, a later one removes it."""
    folder = Path(tempfile.gettempdir(), f"{UNFINISHED_PREFIX}tokenloom-{secrets.token_hex(8)}")
    _sweep(folder.parent)
    with _locked(folder, wait=60):  # Another run's sweep may hold it for a moment.
        folder.mkdir(mode=0o700)
        yield folder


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


# Drafts


@contextmanager
def _draft_of(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an unused path in a folder of its own on the target's disk, and clean up afterwards."""
    with reported_as(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with claim(target) as hidden, reported_as(target):
        if not overwrite:
            _refuse_to_overwrite(target)
        (scratch := hidden / secrets.token_hex(4)).mkdir()
        try:
            yield scratch / "draft"
        finally:
            _remove(scratch)


def _finish(folder: Path) -> None:
    """Put in place the replacement that waits in a folder. After a kill, a new call goes on.

    First every file that will change, come or go becomes a placeholder, and only then does any new
    one arrive. So the folder holds old files and placeholders, or else placeholders and new files.
    """
    waiting = folder / _REPLACEMENT
    draft = waiting / "draft"
    if draft.is_dir():
        stale = [folder / name for name in json.loads((waiting / "stale.json").read_bytes())]
        # A link or a name such as ".." must not lead the list outside the folder.
        stale = [path for path in stale if path.parent.resolve().is_relative_to(folder.resolve())]
        stale = [path for path in stale if os.path.lexists(path) and path.name != ".."]
        new = {folder / entry.name: entry for entry in sorted(draft.iterdir())}
        new = {path: entry for path, entry in new.items() if not _are_alike(path, entry)}
        files = [path for path in (*new, *stale) if not new.get(path, path).is_dir()]
        if len(new) + len(stale) > 1:
            for path in files:
                if path.is_dir():
                    path.rename(waiting / secrets.token_hex(8))
                (waiting / "placeholder").write_bytes(_PLACEHOLDER)
                (waiting / "placeholder").replace(path)
        for path in (*new, *stale):
            if path.is_dir() or (path not in files and os.path.lexists(path)):
                path.rename(waiting / secrets.token_hex(8))
        for path in stale:
            path.unlink(missing_ok=True)
        for path in sorted(new, key=lambda path: not new[path].is_dir()):
            new[path].replace(path)
        draft.rename(waiting / "done")
    _remove(waiting)


def _are_alike(old: Path, new: Path) -> bool:
    return old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)


# Locks, and cleaning up


@contextmanager
def _locked(hidden: Path, wait: float = 0) -> Iterator[bool]:
    """Try to take the lock that guards a hidden folder, and clear that folder before letting go."""
    import filelock  # Slow to import.

    file = hidden.with_name(hidden.name + _LOCK_SUFFIX)
    lock = filelock.FileLock(file, thread_local=False)
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        yield False
        return
    try:
        yield True
    finally:
        _clear(hidden)
        # On Unix it goes while it is held, and filelock tells a waiter to start again.
        # On Windows that fails, and filelock removes it itself.
        with suppress(OSError):
            if not hidden.exists():
                file.unlink()
        lock.release()


def _sweep(folder: Path) -> None:
    """Remove the hidden folders whose locks are free, since their writers were killed."""
    with suppress(OSError):
        for lock in folder.glob(f"{UNFINISHED_PREFIX}*{_LOCK_SUFFIX}"):
            with suppress(OSError), _locked(lock.with_name(lock.name.removesuffix(_LOCK_SUFFIX))):
                pass


def _clear(hidden: Path, *, keep_resumable: bool = True) -> None:
    """Remove a hidden folder, but for recent work that a run could resume."""
    if hidden.is_symlink():
        return
    with suppress(OSError):
        for entry in hidden.iterdir():
            is_recent = time.time() - entry.stat().st_mtime < _RESUMABLE_SECONDS
            if not (keep_resumable and entry.name == RESUMABLE and is_recent):
                _remove(entry)
        hidden.rmdir()


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@contextmanager
def _parents_of(path: Path) -> Iterator[None]:
    """Make the folders above a path, and remove those again that stay empty."""
    missing = list(takewhile(lambda folder: not folder.exists(), path.parents))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for folder in missing:
                folder.rmdir()


# Errors


@contextmanager
def reported_as(target: Path) -> Iterator[None]:
    """Report a failure to write under the name that the user gave, not a draft's."""
    try:
        yield
    except (OSError, WriteError) as error:
        cause = error.__cause__ if isinstance(error, WriteError) else error
        raise _write_error(target, cause) from cause


def _refuse_to_overwrite(path: Path) -> None:
    """Raise if `path` is a file, or a folder that is not empty."""
    entries = path.iterdir() if path.is_dir() else ()
    if path.is_file() or any(not entry.name.startswith(UNFINISHED_PREFIX) for entry in entries):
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
