"""ELF's unwind tables, which outlive stripping and give the extent of nearly every function.

LIEF reads them only through an index that static programs lack, and loses those of constructors.
"""

import struct
from collections.abc import Iterator
from io import BytesIO

_FORMATS = {0x2: "<H", 0x3: "<I", 0x4: "<Q", 0xA: "<h", 0xB: "<i", 0xC: "<q"}
_RELATIVE = 0x10


def eh_frame_ranges(table: bytes, address: int, pointer_size: int) -> Iterator[tuple[int, int]]:
    """The start and size of each function in `.eh_frame`, as far as it can be read."""
    formats = {0: "<Q" if pointer_size == 8 else "<I", **_FORMATS}
    encodings: dict[int, int] = {}
    position = 0
    try:
        while position + 8 <= len(table):
            length, distance_to_header = struct.unpack_from("<II", table, position)
            body, end = position + 8, position + 4 + length
            if length and not distance_to_header:
                encodings[position] = _pointer_encoding(table[body:end], formats)
            elif length:
                encoding = encodings[position + 4 - distance_to_header]
                layout = formats[encoding & 0xF]
                start, size = struct.unpack_from(layout + layout[1], table, body)
                yield start + (address + body if encoding & _RELATIVE else 0), size
            position = end
    except (struct.error, LookupError):
        return


def _pointer_encoding(header: bytes, formats: dict[int, str]) -> int:
    """How the entries under one header (a CIE) write their addresses."""
    letters = header[1:].partition(b"\0")[0]
    fields = BytesIO(header[len(letters) + 2 :])
    # Two alignments, the return register and the length of what follows, each of variable size.
    for _ in range(4 if b"R" in letters else 0):
        while fields.read(1)[0] & 0x80:
            pass
    for letter in letters.decode("latin-1"):
        if letter == "R":
            return fields.read(1)[0]
        if letter == "P":
            fields.read(struct.calcsize(formats[fields.read(1)[0] & 0xF]))
        elif letter == "L":
            fields.read(1)
    return 0


def exidx_starts(table: bytes, address: int) -> Iterator[int]:
    """The starts in `.ARM.exidx`, each a signed 31-bit distance from its own entry."""
    for offset in range(0, len(table) - 7, 8):
        distance = int.from_bytes(table[offset : offset + 4], "little") & 0x7FFFFFFF
        yield (address + offset + distance - (distance >> 30 << 31)) & ~1
