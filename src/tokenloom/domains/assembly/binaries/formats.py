"""From the bytes of a file, in any format that we know, to its functions."""

from collections.abc import Callable, Iterator

import lief

from tokenloom.domains.assembly.architectures import Architecture
from tokenloom.domains.assembly.binaries import elf, format_of, macho, pe
from tokenloom.domains.assembly.binaries.sections import Section, carve
from tokenloom.domains.assembly.functions import Function
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_READERS: dict[str | None, Callable[[bytes, Architecture | None], list[Section]]] = {
    "elf": elf.code_sections,
    "pe": pe.code_sections,
    "macho": macho.code_sections,
}
_MEMBER_HEADER = 60


def find_functions(
    data: bytes, chosen: Architecture | None
) -> tuple[list[Function], list[Skipped]]:
    """The functions, and the parts of the file that are left out. Errors give only the cause."""
    lief.logging.disable()
    if format_of(data) != "archive":
        return _of_one_binary(data, chosen)
    functions, left_out = [], []
    for name, member in _members(data):
        try:
            found, missed = _of_one_binary(member, chosen)
        except TokenloomError as error:
            found, missed = [], [Skipped(name, str(error))]
        functions += found
        left_out += missed
    return functions, left_out


def _of_one_binary(
    data: bytes, chosen: Architecture | None
) -> tuple[list[Function], list[Skipped]]:
    reader = _READERS.get(format_of(data))
    if not reader:
        raise TokenloomError("it is no ELF, PE or Mach-O file")
    try:
        sections = reader(data, chosen)
    # LIEF's bindings raise these for a field that holds nonsense.
    except (ValueError, TypeError, RuntimeError, OverflowError, MemoryError) as error:
        raise TokenloomError("it is damaged") from error
    functions, left_out = [], []
    for section in sections:
        found, missed = carve(section)
        functions += found
        left_out += missed
    return functions, left_out


def _members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """The files in a GNU or BSD static library, which LIEF does not open."""
    position, long_names = len(b"!<arch>\n"), b""
    while header := archive[position : position + _MEMBER_HEADER].rstrip(b"\n"):
        name, size = header[:16].strip(), header[48:58].strip()
        position += _MEMBER_HEADER
        if not size.isdigit() or position + int(size) > len(archive):
            raise TokenloomError("it is damaged or cut short")
        member = archive[position : position + int(size)]
        position += len(member) + len(member) % 2
        if name == b"//":
            long_names = member
        elif name.startswith(b"#1/") and name[3:].isdigit():
            name, member = member[: int(name[3:])], member[int(name[3:]) :]
        elif name.startswith(b"/") and name[1:].isdigit():
            name = long_names[int(name[1:]) :][:255].partition(b"\n")[0]
        if not name.startswith((b"/", b"__.SYMDEF")):
            yield name.rstrip(b"/\0").decode(errors="replace"), member
