"""A section of code, what its file says about it, and how that cuts it into functions."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tokenloom.domains.assembly.architectures import (
    ARCHITECTURES,
    ARM,
    THUMB,
    Architecture,
    find_architecture,
)
from tokenloom.domains.assembly.binaries.stripped import arm_runs, likely_starts
from tokenloom.domains.assembly.functions import Function, Run, unnamed
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_WELL_COVERED = 0.75
_PADDING_BYTES = b"\x00\x90\xcc"


class Start(NamedTuple):
    """Where a symbol or an unwind table says that a function begins."""

    address: int
    size: int = 0
    """Zero if it is not stated: the function then ends where the next one starts."""
    name: str = ""
    architecture: Architecture | None = None
    """ARM or Thumb, where the symbol says which."""
    continues: int | None = None
    """The address of the function that this is one more piece of."""


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    code: bytes
    architecture: Architecture
    starts: list[Start] = field(default_factory=list)
    switches: list[tuple[int, Architecture | None]] = field(default_factory=list)
    """The addresses at which data (None) or code of some architecture begins."""
    omits_leaves: bool = False
    """Whether the format leaves out functions that call no others, as PE's unwind table does."""

    @property
    def end(self) -> int:
        return self.address + len(self.code)

    def holds(self, address: int) -> bool:
        return self.address <= address < self.end


def supported(machine: object) -> Architecture:
    """The architecture for one of LIEF's enumerations of machines."""
    name = getattr(machine, "name", str(machine))
    if architecture := find_architecture(name):
        return architecture
    if name in ("NONE", "UNKNOWN"):
        raise TokenloomError("it is damaged")
    raise TokenloomError(f"its architecture, {name}, is none of {', '.join(ARCHITECTURES)}")


def bytes_at(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise TokenloomError("it is cut short")
    return data[offset : offset + size]


def as_name(name: str | bytes) -> str:
    """LIEF gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def place(starts: Iterable[Start], sections: list[Section]) -> None:
    """Give each start to the section that holds it. Those of stubs and data have none."""
    ordered = sorted(sections, key=lambda section: section.address)
    addresses = [section.address for section in ordered]
    for start in starts:
        index = bisect_right(addresses, start.address) - 1
        if index >= 0 and ordered[index].holds(start.address):
            ordered[index].starts.append(start)


def carve(section: Section) -> tuple[list[Function], list[Skipped]]:
    """The functions of a section in address order, and a report if they leave much of it out."""
    starts = _merged(start for start in section.starts if section.holds(start.address))
    extents = _extents(starts, section.end)
    if section.omits_leaves or _is_poorly_covered(section, extents):
        guesses = likely_starts(section.address, section.code, section.architecture)
        if not starts:
            guesses.append(section.address)
        extents = _extents(_merged([*starts, *map(Start, guesses)]), section.end)
    section.switches.sort(key=lambda switch: switch[0])
    runs: dict[int, list[Run]] = {}
    functions = []
    for start, end in extents:
        if start.continues in runs:
            runs[start.continues] += _runs(section, start, end)
        else:
            runs[start.address] = list(_runs(section, start, end))
            functions.append(Function(start.name or unnamed(start.address), runs[start.address]))
    return functions, _uncovered(section, extents)


def _merged(starts: Iterable[Start]) -> list[Start]:
    """One start for each address, with the shortest of its names and the largest of its sizes."""
    merged: dict[int, Start] = {}
    for start in sorted(starts, key=lambda s: (s.address, not s.name, len(s.name), s.name)):
        first = merged.setdefault(start.address, start)
        if start.size > first.size:
            merged[start.address] = first._replace(size=start.size, continues=start.continues)
    return list(merged.values())


def _extents(starts: list[Start], section_end: int) -> list[tuple[Start, int]]:
    """Each function and its end. A start inside a function of known size is only a way into it."""
    outermost, covered_to = [], 0
    for start in starts:
        if start.address >= covered_to or start.address + start.size > covered_to:
            outermost.append(start)
            covered_to = start.address + start.size
    limits = [start.address for start in outermost[1:]] + [section_end]
    return [
        (start, min(start.address + start.size, limit) if start.size else limit)
        for start, limit in zip(outermost, limits, strict=False)
    ]


def _is_poorly_covered(section: Section, extents: list[tuple[Start, int]]) -> bool:
    covered = sum(end - start.address for start, end in extents)
    return covered < _WELL_COVERED * len(section.code)


def _uncovered(section: Section, extents: list[tuple[Start, int]]) -> list[Skipped]:
    """Gaps are normal, for alignment and start-up code, so only a large share is reported."""
    starts = [start.address for start, _ in extents] + [section.end]
    ends = [section.address] + [end for _, end in extents]
    gaps = (
        section.code[end - section.address : start - section.address].strip(_PADDING_BYTES)
        for end, start in zip(ends, starts, strict=True)
    )
    size = sum(len(gap) for gap in gaps if len(gap) >= 64)
    if size < max(1024, len(section.code) / 100):
        return []
    return [Skipped(section.name, f"{size:,} bytes of data or code are in no known function")]


def _runs(section: Section, start: Start, end: int) -> Iterator[Run]:
    """The stretches of code between two addresses, without the data among them."""
    switches, address = section.switches, start.address
    if section.architecture in (ARM, THUMB) and not switches:
        code = section.code[address - section.address : end - section.address]
        yield from arm_runs(address, code, start.architecture)
        return
    index = bisect_right(switches, address, key=lambda switch: switch[0])
    architecture = switches[index - 1][1] if index else start.architecture or section.architecture
    while address < end:
        stop, following = switches[index] if index < len(switches) else (end, None)
        stop = min(stop, end)
        if architecture and stop > address:
            code = section.code[address - section.address : stop - section.address]
            yield Run(address, code, architecture)
        address, architecture, index = stop, following, index + 1
