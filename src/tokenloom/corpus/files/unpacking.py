"""Looking inside gzip, zip and tar, a member at a time. Nothing is written to disk."""

import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from tokenloom.corpus import limits
from tokenloom.corpus.files.finding import HIDDEN, File, is_clutter, printable
from tokenloom.errors import TokenloomError

HEAD_BYTES = 1 << 16

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
"""What reading a damaged or vanished file can raise."""
# zipfile raises the last two for a bad name, a password, or a compression that it lacks.
_UNOPENED = (TokenloomError, *DAMAGE, ValueError, RuntimeError)

_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zip>PK\x03\x04|PK\x05\x06)|(?P<tar>.{257}ustar(?:\0|  \0))", re.S
)
_IS_HIDDEN = re.compile(r"(?:^|/)\.[^./]")
_UNREADABLE = {
    re.compile(rb"BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|7z\xbc\xaf"): (
        "is compressed in a way that is not read. Unpack it, or use gzip or zip."
    ),
    re.compile(rb"%PDF-\d"): "is a PDF. Save its text as a text file.",
    re.compile(rb"version https://git-lfs"): "is only a pointer. Fetch it with: git lfs pull",
}
# These are zip files too, but their members are markup and not the user's text.
_OFFICE = re.compile(r"\.(?:xls[xm]|docx|pptx|od[stp]|numbers|pages|epub)$", re.IGNORECASE)


class Member(NamedTuple):
    """A file that is not packed. Its stream is open only until the next member is asked for."""

    name: str
    head: bytes
    """Its first bytes, which `stream` has already given."""
    stream: IO[bytes]
    outright: bool

    def blocks(self) -> Iterator[bytes]:
        yield self.head
        if len(self.head) == HEAD_BYTES:
            yield from iter(lambda: self.stream.read(1 << 20), b"")

    def whole(self, limit: int = limits.WHOLE_FILE_BYTES, way_out: str = "Divide it.") -> bytes:
        contents = io.BytesIO()
        for block in self.blocks():
            if contents.tell() + len(block) > limit:
                raise limits.LimitError(
                    f"{self.name} is over {limits.megabytes(limit)}, the limit for such a file. "
                    + way_out
                )
            contents.write(block)
        return contents.getvalue()


Failed = Callable[[str, bool, Exception], None]
"""Is told the name of what cannot be opened, whether it was named outright, and the error."""


def members(file: File, failed: Failed) -> Iterator[Member]:
    """The file itself, or whatever it holds."""
    try:
        with file.open() as stream:
            yield from _Unpacker(file, failed).unpack(file.name, stream, file.outright, depth=0)
    except _UNOPENED as error:
        failed(file.name, file.outright, error)


@dataclass
class _Unpacker:
    file: File
    failed: Failed
    unpacked: int = 0

    def unpack(self, name: str, stream: IO[bytes], outright: bool, depth: int) -> Iterator[Member]:
        member = Member(name, stream.read(HEAD_BYTES), stream, outright)
        for signature, problem in _UNREADABLE.items():
            if signature.match(member.head):
                raise TokenloomError(f"{name} {problem}")
        if not (packed := _PACKED.match(member.head)):
            yield member
            return
        if _OFFICE.search(name):
            raise TokenloomError(f"{name} is an office document. Save it as CSV or as text.")
        if depth == limits.NESTING:
            raise limits.LimitError(
                f"{name} is packed more than {limits.NESTING} layers deep, which is the limit. "
                "Unpack the outer ones."
            )
        if packed.lastgroup == "gzip":
            inner = self._counted(gzip.GzipFile(fileobj=_stream_of(member.blocks())))
            yield from self.unpack(re.sub(r"(?i)\.gz$", "", name), inner, outright, depth + 1)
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
            except _UNOPENED as error:
                self.failed(place, False, error)

    def _listed(self, member: Member, is_zip: bool, depth: int) -> Iterator[tuple[str, Any]]:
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


class _Blocks(io.RawIOBase):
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
    return io.BufferedReader(_Blocks(blocks))
