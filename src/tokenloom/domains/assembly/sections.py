"""What the readers of ELF, Windows and Mach-O files have in common."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from tokenloom.domains.assembly.architectures import ARCHITECTURES, Architecture, find_architecture
from tokenloom.domains.assembly.functions import Image, Section, Start
from tokenloom.errors import TokenloomError


class Program(NamedTuple):
    """The code of one binary file."""

    sections: list[Section]
    image: Image


def supported_architecture(machine: object) -> Architecture:
    """Find the architecture for one of LIEF's machine types, or raise if it is not supported."""
    name = getattr(machine, "name", str(machine))
    if architecture := find_architecture(name):
        return architecture
    if name in ("NONE", "UNKNOWN"):
        raise TokenloomError("it is damaged")
    raise TokenloomError(f"its architecture, {name}, is none of {', '.join(ARCHITECTURES)}")


def require_within(data: bytes, offset: int, size: int) -> None:
    """Refuse a file that lacks a part which its headers describe. LIEF would read the rest."""
    if size and offset + size > len(data):
        raise TokenloomError("it is cut short")


def bytes_at(data: bytes, offset: int, size: int) -> bytes:
    require_within(data, offset, size)
    return data[offset : offset + size]


def as_name(name: str | bytes) -> str:
    """Convert a name to text. LIEF gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def assign_to_sections(starts: Iterable[Start], sections: list[Section]) -> None:
    """Add each start to the section that holds it. Starts in stubs and data are dropped."""
    ordered = sorted(sections, key=lambda section: section.address)
    addresses = [section.address for section in ordered]
    for start in starts:
        index = bisect_right(addresses, start.address) - 1
        if index >= 0 and ordered[index].holds(start.address):
            ordered[index].starts.append(start)
