"""Opening files through any layers of archive and compression, and decoding bytes to text.

Nothing is unpacked to disk. An archive is read to its very end, where its checksum is, so a damaged
or cut-off one is an error and never passes for a smaller one.
"""

import codecs
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple, Self

import webencodings

from tokenloom.corpus import limits
from tokenloom.corpus.files import COMPRESSED, HEAD_BYTES, HIDDEN, File, is_clutter, printable
from tokenloom.domains.domain import Skipped
from tokenloom.errors import Option, TokenloomError

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
"""What reading a damaged or vanished file can raise."""

_BLOCK_BYTES = 1 << 20
_IS_HIDDEN = re.compile(r"(?:^|/)\.[^./]")
_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<lz4>\x04\x22\x4d\x18)"
    rb"|(?P<zip>PK\x03\x04|PK\x05\x06)|(?P<tar>.{257}ustar(?:\0|  \0))",
    re.DOTALL,
)
OFFICE = re.compile(r"\.(?:xls[xmb]?|docx|pptx|od[stp]|numbers|pages|epub)$", re.IGNORECASE)
"""Most of these are zip files too, but their members are markup and not the user's text."""


class Member(NamedTuple):
    """A plain file, on its own or in an archive. Its stream closes when the next is asked for."""

    name: str
    head: bytes
    """The file's first bytes, which have already been read from `stream`."""
    stream: IO[bytes]
    explicit: bool
    path: str | None
    """Where it is on disk, unless it is packed or was uploaded."""

    def blocks(self) -> Iterator[bytes]:
        """Yield the whole file in blocks, starting with `head`. This works only once."""
        yield self.head
        if len(self.head) == HEAD_BYTES:
            yield from iter(lambda: self.stream.read(_BLOCK_BYTES), b"")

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


# Unpacking


def members(file: File) -> Iterator[Member | Skipped]:
    """Yield the file itself, or each plain file in it if it is compressed or an archive."""
    with file.open() as stream:
        path = file.origin if isinstance(file.origin, str) and stream.seekable() else None
        top = Member(file.name, stream.read(HEAD_BYTES), stream, file.explicit, path)
        try:
            yield from _Unpacker(file).unpack(top, depth=0)
        # zipfile raises the last two for a bad name, a password, or a compression that it lacks.
        except (*DAMAGE, ValueError, RuntimeError) as error:
            raise cannot_be_read(file.name, error) from error


def cannot_be_read(name: str, cause: Exception) -> TokenloomError:
    return TokenloomError(
        f"cannot be read: {getattr(cause, 'strerror', None) or cause}.", place=name
    )


@dataclass
class _Unpacker:
    """Unpacks one file layer by layer, and counts the bytes against the expansion limit."""

    file: File
    unpacked: int = 0

    def unpack(self, outer: Member, depth: int) -> Iterator[Member | Skipped]:
        packed = _PACKED.match(outer.head)
        if not packed or (packed.lastgroup == "zip" and OFFICE.search(outer.name)):
            yield outer
            return
        if depth == limits.NESTING:
            raise limits.LimitError(
                f"is packed more than {limits.NESTING} layers deep, which is the limit. "
                "Unpack the outer ones.",
                place=outer.name,
            )
        if packed.lastgroup not in ("zip", "tar"):
            name = re.sub(f"(?i){COMPRESSED}$", "", outer.name)
            stream = _stream_of(self._counted(_decompressed(outer.blocks(), str(packed.lastgroup))))
            inner = Member(name, stream.read(HEAD_BYTES), stream, outer.explicit, None)
            yield from self.unpack(inner, depth + 1)
            return
        entries = self._zipped(outer, depth) if packed.lastgroup == "zip" else self._tarred(outer)
        for entry, open_entry in entries:
            name = printable(f"{outer.name}/{entry.removeprefix('./').lstrip('/')}")
            if is_clutter(name):
                continue
            if _IS_HIDDEN.search(entry):
                yield Skipped(name, HIDDEN)
            elif not open_entry:
                yield Skipped(name, "It is a link, or is not a regular file.")
            else:
                with open_entry() as stream:
                    inner = Member(name, stream.read(HEAD_BYTES), stream, False, None)
                    yield from self.unpack(inner, depth + 1)

    def _counted(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in filter(None, blocks):
            self._count(len(block))
            yield block

    def _zipped(self, outer: Member, depth: int) -> Iterator[tuple[str, Callable[[], Any] | None]]:
        with zipfile.ZipFile(io.BytesIO(outer.whole()) if depth else outer.stream) as archive:
            self._count(sum(entry.file_size for entry in archive.infolist()))
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                if not entry.filename.endswith("/"):
                    yield entry.filename, partial(archive.open, entry)

    def _tarred(self, outer: Member) -> Iterator[tuple[str, Callable[[], Any] | None]]:
        with tarfile.open(fileobj=_stream_of(outer.blocks()), mode="r|", tarinfo=_TarEntry) as tar:
            for entry in tar:
                if not entry.isdir():
                    # A sparse file is larger than the part of the archive that it takes.
                    self._count(entry.size * entry.issparse())
                    yield entry.name, partial(tar.extractfile, entry) if entry.isfile() else None
            rest = iter(partial(tar.fileobj.read, _BLOCK_BYTES), b"")
            if any(block.strip(b"\0") for block in rest):
                raise OSError("it is damaged, or has more data after its end")

    def _count(self, size: int) -> None:
        self.unpacked += size
        limits.check_expansion(self.file.name, self.file.size, self.unpacked)


class _TarEntry(tarfile.TarInfo):
    """An entry whose header must be whole. tarfile takes a bad one for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise EOFError(f"it is cut off or damaged ({error})") from error


def _decompressed(blocks: Iterator[bytes], codec: str) -> Iterator[bytes]:
    if codec == "xz":
        return _without_xz(blocks)
    if codec == "gzip":
        stream = gzip.GzipFile(fileobj=_stream_of(blocks))
    else:
        import pyarrow as pa  # Slow to import.

        stream = pa.CompressedInputStream(pa.PythonFile(_stream_of(blocks), "r"), codec)
    return iter(partial(stream.read, _BLOCK_BYTES), b"")


def _without_xz(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Decompress each stream of a file. `lzma.open` takes a damaged later one for the end."""
    stream = lzma.LZMADecompressor()
    for block in blocks:
        while block.strip(b"\0") if stream.eof else block or not stream.needs_input:
            if stream.eof:
                stream, block = lzma.LZMADecompressor(), block.lstrip(b"\0")
            yield stream.decompress(block, _BLOCK_BYTES)
            block = stream.unused_data
    if not stream.eof:
        raise EOFError("it is cut off")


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
    name: str, blocks: Iterable[bytes], encoding: str, *, final: bool = True, translate: bool = True
) -> Iterator[str]:
    """Decode blocks of bytes to text, with every line end as a line feed if `translate`.

    A byte-order mark overrides `encoding`. Unless `final`, the last character may be incomplete.
    """
    decoder = webencodings.IncrementalDecoder(
        webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict"
    )
    line_ends = io.IncrementalNewlineDecoder(None, translate=translate)
    line, is_ascii = 1, True
    try:
        for block in blocks:
            yield (text := line_ends.decode(decoder.decode(block)))
            line, is_ascii = line + text.count("\n"), is_ascii and text.isascii()
        if final:
            yield line_ends.decode(decoder.decode(b"", final=True), final=True)
    except UnicodeDecodeError as error:
        raise _undecodable(name, encoding, error, line, is_ascii) from error
    except UnicodeError as error:
        raise TokenloomError(f"is not {encoding} text: {error}.", place=name) from error


def _undecodable(
    name: str, encoding: str, error: UnicodeDecodeError, line: int, was_ascii: bool
) -> TokenloomError:
    """Name the bad byte of the block that starts on `line`, and the likelier way out."""
    is_unicode = error.encoding.startswith("utf")
    before = error.object[: error.start].decode(
        error.encoding if is_unicode else "latin-1", "replace"
    )
    line, byte = line + before.count("\n"), f"0x{error.object[error.start]:02X}"
    around = error.object.decode(error.encoding, "replace") if is_unicode else ""
    bad = around.count("\ufffd")
    good = len(around) - len(around.encode("ascii", "ignore")) - bad
    # Reading the file in another encoding would garble the characters that are sound.
    if is_unicode and (good > bad or not was_ascii):
        return TokenloomError(
            f"the byte {byte} is not {error.encoding.upper()}, though the text around it is. "
            "Mend or remove it.",
            place=name,
            line=line,
        )
    return TokenloomError(
        f"is not {encoding} text: line {line:,} has the byte {byte}. "
        "If it is text, name its encoding, as in ",
        Option("encoding", "windows-1252"),
        ".",
        place=name,
    )


def lines_in(texts: Iterable[str]) -> Iterator[str]:
    """Cut texts into lines, each with its line end as it is.

    Only line ends count. `str.splitlines` would also cut at U+2028 and the like.
    """
    return chain.from_iterable(io.StringIO(text, newline="") for text in texts)


def whole_lines(member: Member, encoding: str) -> Iterator[str]:
    """Yield a member's text in blocks that each end with a line."""
    unfinished: list[str] = []
    for text in decoded(member.name, member.blocks(), encoding, translate=False):
        if end := max(text.rfind("\n"), text.rfind("\r")) + 1:
            yield "".join([*unfinished, text[:end]])
            unfinished.clear()
        unfinished.append(text[end:])
        if sum(map(len, unfinished)) > limits.DOCUMENT_BYTES:
            raise limits.LimitError(
                f"has a line of over {limits.megabytes(limits.DOCUMENT_BYTES)}, "
                "the limit for one document. Divide it.",
                place=member.name,
            )
    if last := "".join(unfinished):
        yield last
