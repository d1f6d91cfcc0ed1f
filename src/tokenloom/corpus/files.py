"""Finding the files that a user names, and telling by its name what a file is for."""

import glob
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tokenloom.atomic import UNFINISHED_PREFIX, AnyPath
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError
from tokenloom.manifests import CORPUS_MANIFEST, DATASET_INDEXES, MANIFESTS, saved_with

HEAD_BYTES = 1 << 16
"""How much of a file is looked at to recognise it."""

HIDDEN = "It is hidden, as settings and secrets are. Name it to have it read."
OURS = "It is an output of tokenloom."

COMPRESSED = r"\.(?:gz|bz2|xz|zstd?|lz4)"
TABLE = re.compile(
    r"\.(csv|tsv|json|jsonl|ndjson|parquet|arrow|feather|xlsx|xlsm)"
    rf"(?:[.-]\d[\w-]*|\.bak)?(?:{COMPRESSED})?$",
    re.IGNORECASE,
)
"""The endings of tables. Downloads and sharding add numbers, as in `data.jsonl.1`."""
ARCHIVE = re.compile(rf"(?:{COMPRESSED}|\.(?:zip|tar|t[gx]z|tbz2?))$", re.IGNORECASE)
OTHER_DATA = re.compile(r"\.(?:7z|rar|xlsb?|ods|orc|avro|sqlite3?|tfrecords?)$", re.IGNORECASE)
"""The endings of archives and tables in formats that are not read."""
PAPERWORK = re.compile(
    r"(?:^|/)(?:(?:readme|licen[cs]e|copying|notice|changelog|contributing|authors|cmakelists"
    r"|citation|requirements|(?:md5|sha\d+)sums)(?:\.(?:txt|md|rst|html|cff))?"
    r"|(?:dataset_(?:infos?|dict)|dataset-metadata|state|package(?:-lock)?|composer|[jt]?s?config"
    r"|compile_commands)\.json|cache-[0-9a-f]{16}\w*\.arrow)$",
    re.IGNORECASE,
)
"""The names of files that describe or configure what lies beside them."""
PROSE = re.compile(r"\.(?:txt|text|md|rst)$", re.IGNORECASE)
SCRIPT = re.compile(
    r"(?:\.(?:sh|bat|ps1|ya?ml|toml|cfg|ini|md5|sha\d+)|\bmakefile)$", re.IGNORECASE
)
SOURCE = re.compile(
    r"\.(?:[ch](?:pp|xx)?|cc|cs|cu|css|clj|dart|erl|exs?|f90|go|hs|ipynb|java|jl|[cm]?[jt]sx?|kt|lua"
    r"|mm?|mli?|php|p[lm]|py[ix]?|r|rb|rs|scala|sql|swift|vue|zig)$",
    re.IGNORECASE,
)

_CLUTTER = re.compile(
    r"(?:^|/)(?:\.git|\.hg|\.svn|__MACOSX|__pycache__|\.ipynb_checkpoints|\.DS_Store|Thumbs\.db"
    rf"|\._[^/]*|{re.escape(UNFINISHED_PREFIX)}[^/]*)(?:/|$)"
)


class File(NamedTuple):
    """A file that was found on disk or was uploaded. It may be an archive."""

    name: str
    """The path from the folder that was named, so that it reveals nothing of the machine."""
    origin: str | bytes
    """A path, or the contents of an upload."""
    size: int
    explicit: bool
    """Whether the user named this very file, so that failing to read it is an error."""

    def open(self) -> BinaryIO:
        origin = self.origin
        return io.BytesIO(origin) if isinstance(origin, bytes) else open(origin, "rb")  # noqa: PTH123


def find_files(sources: Sequence[AnyPath | BinaryIO]) -> tuple[list[File], list[Skipped]]:
    """List the files that the sources name, and whatever was skipped.

    Each file is listed once. Paths come in the order given, and by name within a folder. Uploads
    come last.
    """
    paths = [path for one in sources if isinstance(one, str | os.PathLike) for path in _paths(one)]
    uploads = [_upload(one) for one in sources if not isinstance(one, str | os.PathLike)]
    # Names start where the paths diverge, which keeps a/main.o and b/main.o apart.
    folders = [path if path.is_dir() else path.parent for path, _ in paths]
    anchors = {folder.anchor for folder in folders}
    root = Path(os.path.commonpath(folders)) if len(anchors) == 1 else None

    files: list[File] = []
    skipped: list[Skipped] = []
    first_names: dict[tuple[int, int], str] = {}
    ours_in = cache(_ours_in)
    for path, explicit in paths:
        top = path.relative_to(root or path.anchor).as_posix()
        if top != "." and matches(path.name, ours_in(str(path.parent))):
            skipped.append(Skipped(printable(top), OURS))
            continue
        for name, place, is_top in _walk("" if top == "." else top, str(path), skipped):
            try:
                status = os.stat(place)  # noqa: PTH116 (a Path for each of many files is slow)
            except OSError as error:
                skipped.append(Skipped(name, f"It cannot be read: {error.strerror}."))
                continue
            identity = status.st_dev, status.st_ino
            if status.st_ino and identity in first_names:
                skipped.append(Skipped(name, f"It is the same file as {first_names[identity]}."))
            else:
                first_names[identity] = name
                files.append(File(name, place, status.st_size, explicit and is_top))
    return files + uploads, skipped


def is_saved_corpus(path: AnyPath) -> bool:
    """Say whether a path is a folder that holds a saved corpus, and nothing of the user's."""
    folder = os.path.expanduser(path)  # noqa: PTH111 (Path's raises on ~nobody)
    if not (folder and CORPUS_MANIFEST in (ours := _ours_in(folder))):
        return False
    return all(matches(entry.name, ours) for entry in Path(folder).glob("[!.]*"))


def is_clutter(name: str) -> bool:
    """Say whether a path is a leftover of version control, a file manager or a draft."""
    return bool(_CLUTTER.search(name))


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def printable(name: str) -> str:
    """Make a file's name safe to print and store, even if it is not UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def _paths(source: AnyPath) -> list[tuple[Path, bool]]:
    """Expand a path or a glob. Each result comes with whether it was named explicitly."""
    typed = os.path.expanduser(source)  # noqa: PTH111 (Path's raises on ~nobody)
    if typed and os.path.exists(typed):  # noqa: PTH110 (Path's raises on a very long name)
        return [(Path(os.path.abspath(typed)), True)]  # noqa: PTH100 (a link keeps its own name)
    if glob.escape(typed) == typed:
        raise TokenloomError(f'There is no file or folder "{source}". Check the path.')
    paths = sorted(glob.glob(typed, recursive=True))  # noqa: PTH207 (the pattern may be absolute)
    found = [Path(os.path.abspath(match)) for match in paths if not is_clutter(match)]  # noqa: PTH100
    # `**` matches a folder and all that is in it, which must not count twice.
    found = [path for path in found if "**" not in typed or not path.is_dir()]
    if not found:
        raise TokenloomError(f'No file matches "{source}". Check the pattern.')
    return [(path, False) for path in found]


def _walk(name: str, place: str, skipped: list[Skipped]) -> Iterator[tuple[str, str, bool]]:
    """Yield the name and path of each file at or under `place`, and whether it is `place`."""
    try:
        entries = sorted(os.scandir(place), key=lambda entry: entry.name)
    except NotADirectoryError:
        yield printable(name), place, True
        return
    except OSError as error:
        skipped.append(Skipped(printable(name) or ".", f"It cannot be read: {error.strerror}."))
        return
    ours, rows_are_in = _ours_in(place), _files_of_dataset(name, place)
    for entry in entries:
        if is_clutter(entry.name):
            continue
        inner = f"{name}/{entry.name}" if name else entry.name
        if entry.name.startswith("."):
            skipped.append(Skipped(printable(inner), HIDDEN))
        elif ours and matches(entry.name, ours):
            skipped.append(Skipped(printable(inner), OURS))
        elif rows_are_in and entry.name not in rows_are_in:
            skipped.append(Skipped(printable(inner), "It is not among the dataset's rows."))
        elif entry.is_dir(follow_symlinks=False):
            yield from ((*found[:2], False) for found in _walk(inner, entry.path, skipped))
        elif _is_file(entry):
            yield printable(inner), entry.path, False
        else:
            reason = "It is a link to a folder or to nothing, or is not a regular file."
            skipped.append(Skipped(printable(inner), reason))


def _ours_in(folder: str) -> list[str]:
    """Give patterns for the entries of a folder that tokenloom saved there."""
    patterns = []
    for manifest in (*MANIFESTS, *DATASET_INDEXES):
        with suppress(OSError):
            if (path := Path(folder, manifest)).is_file():
                with path.open("rb") as file:
                    patterns += saved_with(manifest, file.read(HEAD_BYTES))
    return patterns


def _files_of_dataset(name: str, folder: str) -> list[str]:
    """Name the files that hold the rows, if `datasets` saved this folder. Others are caches."""
    try:
        state = json.loads(Path(folder, "state.json").read_bytes())
        names = [str(file["filename"]) for file in state["_data_files"]]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    for file in names:
        if not Path(folder, file).is_file():
            raise TokenloomError(
                f"is a dataset that lacks its file {file}. Copy or save it again.",
                place=printable(name or Path(folder).name),
            )
    return names


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:
        return False


def _upload(source: BinaryIO) -> File:
    """Read a file object that was opened in binary mode."""
    if not isinstance(data := source.read() if hasattr(source, "read") else None, bytes):
        raise TokenloomError(
            f"A corpus cannot be read from {type(source).__name__}. Give paths, files opened with "
            '"rb", a table, or strings.'
        )
    return File(printable(Path(str(getattr(source, "name", "upload"))).name), data, len(data), True)
