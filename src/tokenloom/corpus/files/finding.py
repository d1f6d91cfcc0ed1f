"""The files that paths, folders, globs and uploads stand for."""

import glob
import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tokenloom.atomic import AnyPath
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_CLUTTER = re.compile(
    r"(?:^|/)(?:\.git|\.hg|\.svn|__MACOSX|__pycache__|\.ipynb_checkpoints|\.DS_Store|Thumbs\.db"
    r"|\._[^/]*)(?:/|$)"
)

HIDDEN = "It is hidden, as settings and secrets are. Name it to have it read."


class File(NamedTuple):
    name: str
    """From the folder that was named, so that it holds nothing of the machine's own layout."""
    origin: str | bytes
    """A path, or the contents of an upload."""
    size: int
    outright: bool
    """Named by the user, so that failing to read it is an error."""

    def open(self) -> BinaryIO:
        origin = self.origin
        return io.BytesIO(origin) if isinstance(origin, bytes) else open(origin, "rb")  # noqa: PTH123


def is_clutter(name: str) -> bool:
    """What version control and file managers leave about. It is nobody's document."""
    return bool(_CLUTTER.search(name))


def printable(name: str) -> str:
    """A file's name, even if it is not UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def find_files(sources: Sequence[AnyPath | BinaryIO]) -> tuple[list[File], list[Skipped]]:
    """Each file once, in the order given and by name within a folder, and what was passed over."""
    paths = [path for one in sources if isinstance(one, str | os.PathLike) for path in _paths(one)]
    uploads = [_upload(one) for one in sources if not isinstance(one, str | os.PathLike)]
    # Names start where the paths part, which keeps a/main.o and b/main.o apart.
    folders = [path if path.is_dir() else path.parent for path, _ in paths]
    anchors = {folder.anchor for folder in folders}
    root = Path(os.path.commonpath(folders)) if len(anchors) == 1 else None

    files: list[File] = []
    skipped: list[Skipped] = []
    seen: dict[tuple[int, int], str] = {}
    for path, outright in paths:
        top = path.relative_to(root or path.anchor).as_posix()
        for name, place, is_top in _walk("" if top == "." else top, str(path), skipped):
            try:
                status = os.stat(place)  # noqa: PTH116 (a Path for each of many files is slow)
            except OSError as error:
                skipped.append(Skipped(name, f"It cannot be read: {error.strerror}."))
                continue
            identity = status.st_dev, status.st_ino
            if status.st_ino and identity in seen:
                skipped.append(Skipped(name, f"It is the same file as {seen[identity]}."))
            else:
                seen[identity] = name
                files.append(File(name, place, status.st_size, outright and is_top))
    return files + uploads, skipped


def _paths(source: AnyPath) -> list[tuple[Path, bool]]:
    """Each with whether it was named outright."""
    typed = os.path.expanduser(source)  # noqa: PTH111 (Path's raises on ~nobody)
    if typed and os.path.exists(typed):  # noqa: PTH110 (Path's raises on a very long name)
        return [(Path(os.path.abspath(typed)), True)]  # noqa: PTH100 (a link keeps its own name)
    if glob.escape(typed) == typed:
        raise TokenloomError(f'There is no file or folder "{source}". Check the path.')
    matches = sorted(glob.glob(typed, recursive=True))  # noqa: PTH207 (the pattern may be absolute)
    found = [Path(os.path.abspath(match)) for match in matches if not is_clutter(match)]  # noqa: PTH100
    # `**` matches a folder and all that is in it, which must not count twice.
    found = [path for path in found if "**" not in typed or not path.is_dir()]
    if not found:
        raise TokenloomError(f'No file matches "{source}". Check the pattern.')
    return [(path, False) for path in found]


def _walk(name: str, place: str, skipped: list[Skipped]) -> Iterator[tuple[str, str, bool]]:
    """The name and path of each file at or under `place`, and whether it is `place` itself."""
    try:
        entries = sorted(os.scandir(place), key=lambda entry: entry.name)
    except NotADirectoryError:
        yield printable(name), place, True
        return
    except OSError as error:
        skipped.append(Skipped(printable(name) or ".", f"It cannot be read: {error.strerror}."))
        return
    for entry in entries:
        if is_clutter(entry.name):
            continue
        inner = f"{name}/{entry.name}" if name else entry.name
        if entry.name.startswith("."):
            skipped.append(Skipped(printable(inner), HIDDEN))
        elif entry.is_dir(follow_symlinks=False):
            yield from ((*found[:2], False) for found in _walk(inner, entry.path, skipped))
        elif _is_file(entry):
            yield printable(inner), entry.path, False
        else:
            reason = "It is a link to a folder or to nothing, or is not a regular file."
            skipped.append(Skipped(printable(inner), reason))


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:
        return False


def _upload(source: BinaryIO) -> File:
    if not isinstance(data := source.read() if hasattr(source, "read") else None, bytes):
        raise TokenloomError(
            f"A corpus cannot be read from {type(source).__name__}. Give paths, files opened with "
            '"rb", or a pandas table; for strings, use Corpus.from_texts.'
        )
    return File(printable(Path(str(getattr(source, "name", "upload"))).name), data, len(data), True)
