"""Finding the files that a user names, unpacking archives, and decoding bytes to text.

`find_files` turns paths, globs and uploads into `File`s. `members` opens each one and yields the
plain files in it, through any layers of gzip, zip and tar. Nothing is unpacked to disk.
"""

import codecs
import glob
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

import webencodings

from tokenloom.atomic import AnyPath
from tokenloom.corpus import limits
from tokenloom.domains.domain import Skipped
from tokenloom.errors import Option, TokenloomError

HEAD_BYTES = 1 << 16

HIDDEN = "It is hidden, as settings and secrets are. Name it to have it read."

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
"""What reading a damaged or vanished file can raise."""
# zipfile raises the last two for a bad name, a password, or a compression that it lacks.
_OPEN_ERRORS = (TokenloomError, *DAMAGE, ValueError, RuntimeError)

_CLUTTER = re.compile(
    r"(?:^|/)(?:\.git|\.hg|\.svn|__MACOSX|__pycache__|\.ipynb_checkpoints|\.DS_Store|Thumbs\.db"
    r"|\._[^/]*)(?:/|$)"
)
_IS_HIDDEN = re.compile(r"(?:^|/)\.[^./]")
_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zip>PK\x03\x04|PK\x05\x06)|(?P<tar>.{257}ustar(?:\0|  \0))", re.S
)
_UNREADABLE = {
    re.compile(rb"BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|7z\xbc\xaf"): (
        "is compressed in a way that is not read. Unpack it, or use gzip or zip."
    ),
    re.compile(rb"%PDF-\d"): "is a PDF. Save its text as a text file.",
    re.compile(rb"version https://git-lfs"): "is only a pointer. Fetch it with: git lfs pull",
}
# These are zip files too, but their members are markup and not the user's text.
_OFFICE = re.compile(r"\.(?:xls[xm]|docx|pptx|od[stp]|numbers|pages|epub)$", re.IGNORECASE)

Failed = Callable[[str, bool, Exception], None]
"""A callback for a file that cannot be opened: its name, whether it is explicit, and the error."""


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


class Member(NamedTuple):
    """A plain file, on its own or in an archive. Its stream closes when the next is asked for."""

    name: str
    head: bytes
    """The file's first bytes, which have already been read from `stream`."""
    stream: IO[bytes]
    explicit: bool

    def blocks(self) -> Iterator[bytes]:
        """Yield the whole file in blocks, starting with `head`. This works only once."""
        yield self.head
        if len(self.head) == HEAD_BYTES:
            yield from iter(lambda: self.stream.read(1 << 20), b"")

    def whole(self, limit: int = limits.WHOLE_FILE_BYTES, way_out: str = "Divide it.") -> bytes:
        """Read the whole file. Past `limit` bytes, raise an error that advises `way_out`."""
        contents = io.BytesIO()
        for block in self.blocks():
            if contents.tell() + len(block) > limit:
                raise limits.LimitError(
                    f"is over {limits.megabytes(limit)}, the limit for such a file. ",
                    way_out,
                    place=self.name,
                )
            contents.write(block)
        return contents.getvalue()


# Finding files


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
    for path, explicit in paths:
        top = path.relative_to(root or path.anchor).as_posix()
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


def is_clutter(name: str) -> bool:
    """Say whether a path is a leftover of version control or a file manager, such as `.git`."""
    return bool(_CLUTTER.search(name))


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
    matches = sorted(glob.glob(typed, recursive=True))  # noqa: PTH207 (the pattern may be absolute)
    found = [Path(os.path.abspath(match)) for match in matches if not is_clutter(match)]  # noqa: PTH100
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
    """Read a file object that was opened in binary mode."""
    if not isinstance(data := source.read() if hasattr(source, "read") else None, bytes):
        raise TokenloomError(
            f"A corpus cannot be read from {type(source).__name__}. Give paths, files opened with "
            '"rb", or a pandas table; for strings, use Corpus.from_texts.'
        )
    return File(printable(Path(str(getattr(source, "name", "upload"))).name), data, len(data), True)


# Unpacking archives


def members(file: File, failed: Failed) -> Iterator[Member]:
    """Yield the file itself, or each plain file in it if it is compressed or an archive."""
    try:
        with file.open() as stream:
            yield from _Unpacker(file, failed).unpack(file.name, stream, file.explicit, depth=0)
    except _OPEN_ERRORS as error:
        failed(file.name, file.explicit, error)


@dataclass
class _Unpacker:
    """Unpacks one file layer by layer, and counts the bytes against the expansion limit."""

    file: File
    failed: Failed
    unpacked: int = 0

    def unpack(self, name: str, stream: IO[bytes], explicit: bool, depth: int) -> Iterator[Member]:
        member = Member(name, stream.read(HEAD_BYTES), stream, explicit)
        for signature, problem in _UNREADABLE.items():
            if signature.match(member.head):
                raise TokenloomError(problem, place=name)
        if not (packed := _PACKED.match(member.head)):
            yield member
            return
        if _OFFICE.search(name):
            raise TokenloomError("is an office document. Save it as CSV or as text.", place=name)
        if depth == limits.NESTING:
            raise limits.LimitError(
                f"is packed more than {limits.NESTING} layers deep, which is the limit. "
                "Unpack the outer ones.",
                place=name,
            )
        if packed.lastgroup == "gzip":
            inner = self._counted(gzip.GzipFile(fileobj=_stream_of(member.blocks())))
            yield from self.unpack(re.sub(r"(?i)\.gz$", "", name), inner, explicit, depth + 1)
            return
        for inner_name, open_inner in self._listed(member, packed.lastgroup == "zip", depth):
            place = printable(f"{name}/{inner_name.removeprefix('./').lstrip('/')}")
            try:
                if is_clutter(place):
                    continue
                if _IS_HIDDEN.search(inner_name):
                    raise TokenloomError(HIDDEN)
                with open_inner() as inner:
                    yield from self.unpack(place, inner, False, depth + 1)
            except _OPEN_ERRORS as error:
                self.failed(place, False, error)

    def _listed(self, member: Member, is_zip: bool, depth: int) -> Iterator[tuple[str, Any]]:
        """Yield the name of each file in a zip or tar archive, and a function that opens it."""
        if is_zip:
            with zipfile.ZipFile(io.BytesIO(member.whole()) if depth else member.stream) as archive:
                self._count(sum(entry.file_size for entry in archive.infolist()))
                for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                    if not entry.is_dir():
                        yield entry.filename, lambda entry=entry: archive.open(entry)
            return
        with tarfile.open(fileobj=_stream_of(member.blocks()), mode="r|") as tar:
            for item in tar:
                if item.isfile():
                    # A sparse file is larger than the part of the archive that it takes.
                    self._count(item.size * item.issparse())
                    yield item.name, lambda item=item: tar.extractfile(item)
                elif not item.isdir():
                    link = TokenloomError("It is a link, or is not a regular file.")
                    self.failed(printable(f"{member.name}/{item.name}"), False, link)

    def _counted(self, stream: gzip.GzipFile) -> IO[bytes]:
        def blocks() -> Iterator[bytes]:
            while block := stream.read(1 << 20):
                self._count(len(block))
                yield block

        return _stream_of(blocks())

    def _count(self, size: int) -> None:
        self.unpacked += size
        limits.check_expansion(self.file.name, self.file.size, self.unpacked)


class _BlockStream(io.RawIOBase):
    """A readable stream over an iterator of blocks of bytes."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _stream_of(blocks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_BlockStream(blocks))


# Decoding text


def check_encoding(encoding: str) -> None:
    """Refuse the name of an encoding that Python does not know."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise TokenloomError(
            f'There is no encoding "{encoding}". Give a name such as windows-1252 or shift_jis.'
        ) from None


def decoded(
    name: str, blocks: Iterable[bytes], encoding: str, *, final: bool = True
) -> Iterator[str]:
    """Decode blocks of bytes to text, with every line end as a line feed.

    A byte-order mark overrides `encoding`. Unless `final`, the last character may be incomplete.
    """
    decoder = webencodings.IncrementalDecoder(
        webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict"
    )
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        for block in blocks:
            yield line_ends.decode(decoder.decode(block))
        if final:
            yield line_ends.decode(decoder.decode(b"", final=True), final=True)
    except UnicodeError as error:
        raise TokenloomError(
            f"is not {encoding} text. If it is text, name its encoding, as in ",
            Option("encoding", "windows-1252"),
            ".",
            place=name,
        ) from error


def lines_of(member: Member, encoding: str) -> Iterator[str]:
    """Yield a member's lines, each with its line feed.

    Only line ends count. `str.splitlines` would also cut at U+2028 and the like.
    """
    unfinished: list[str] = []
    for text in decoded(member.name, member.blocks(), encoding):
        finished, line_feed, rest = text.rpartition("\n")
        if line_feed:
            yield from io.StringIO("".join([*unfinished, finished, line_feed]))
            unfinished.clear()
        unfinished.append(rest)
        if sum(map(len, unfinished)) > limits.DOCUMENT_BYTES:
            raise limits.LimitError(
                f"has a line of over {limits.megabytes(limits.DOCUMENT_BYTES)}, "
                "the limit for one document. Divide it.",
                place=member.name,
            )
    if last := "".join(unfinished):
        yield last
