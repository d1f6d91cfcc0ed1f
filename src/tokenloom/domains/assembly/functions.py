"""Functions of machine code, as binaries and listings give them, and their documents."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.domains.assembly.architectures import (
    ARM,
    THUMB,
    Architecture,
    looks_like_arm,
)
from tokenloom.domains.assembly.syntax import masked
from tokenloom.domains.domain import Contents, Document, Preparation, Skipped

STUB_SECTION = re.compile(r"\.i?plt(?:\..*)?|(?:__TEXT,)?__(?:auth_|objc_|symbol_)?stub.*")
"""The linker's jumps into other libraries, which are nobody's functions."""


class CodeBlock(NamedTuple):
    """Instructions that follow each other with no data between."""

    address: int
    code: bytes
    architecture: Architecture


class Function(NamedTuple):
    name: str
    runs: Sequence[CodeBlock]


class FunctionText(NamedTuple):
    """The prepared text of a function, or why it has none."""

    name: str
    text: str
    problem: str | None = None


def unnamed(address: int) -> str:
    return f"sub_{address:x}"


def as_documents(file: str, readings: Sequence[FunctionText], preparation: Preparation) -> Contents:
    """A document for each function that could be read, and a reason for each of the others."""
    documents, skipped = [], []
    for name, text, problem in readings:
        if problem or not text:
            skipped.append(Skipped(f"{file}, {name}", problem or "it holds only padding or data"))
        else:
            documents.append(Document(name, text))
    if preparation.mask_addresses and documents:
        names, texts = zip(*documents, strict=True)
        documents = list(map(Document, names, masked(pl.Series(texts), preparation.special_tokens)))
    return Contents(documents, skipped)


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


def find_functions_in(section: Section) -> tuple[list[Function], list[Skipped]]:
    """The functions of a section in address order, and a report if they leave much of it out."""
    starts = _merged(start for start in section.starts if section.holds(start.address))
    extents = _extents(starts, section.end)
    if section.omits_leaves or _is_poorly_covered(section, extents):
        guesses = likely_starts(section.address, section.code, section.architecture)
        if not starts:
            guesses.append(section.address)
        extents = _extents(_merged([*starts, *map(Start, guesses)]), section.end)
    section.switches.sort(key=lambda switch: switch[0])
    runs: dict[int, list[CodeBlock]] = {}
    functions = []
    for start, end in extents:
        if start.continues in runs:
            runs[start.continues] += _code_blocks(section, start, end)
        else:
            runs[start.address] = list(_code_blocks(section, start, end))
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


def _code_blocks(section: Section, start: Start, end: int) -> Iterator[CodeBlock]:
    """The stretches of code between two addresses, without the data among them."""
    switches, address = section.switches, start.address
    if section.architecture in (ARM, THUMB) and not switches:
        code = section.code[address - section.address : end - section.address]
        yield from arm_code_blocks(address, code, start.architecture)
        return
    index = bisect_right(switches, address, key=lambda switch: switch[0])
    architecture = switches[index - 1][1] if index else start.architecture or section.architecture
    while address < end:
        stop, following = switches[index] if index < len(switches) else (end, None)
        stop = min(stop, end)
        if architecture and stop > address:
            code = section.code[address - section.address : stop - section.address]
            yield CodeBlock(address, code, architecture)
        address, architecture, index = stop, following, index + 1


_CALL, _RET, _NOP, _INT3 = 0xE8, 0xC3, 0x90, 0xCC


def likely_starts(address: int, code: bytes, architecture: Architecture) -> list[int]:
    """The addresses in a section that it calls, or that padding leads up to."""
    finder = {"X86": _x86_starts, "ARM64": _aarch64_starts}.get(architecture.family)
    if not finder or len(code) < 16:
        return []
    return [address + offset for offset in np.unique(finder(code)).tolist()]


def _x86_starts(code: bytes) -> NDArray[np.int64]:
    octets = np.frombuffer(code, np.uint8)
    after_calls = np.flatnonzero(octets[:-4] == _CALL) + 5
    distances = octets[after_calls[:, None] + np.arange(-4, 0)].view("<i4")[:, 0]
    targets = after_calls + distances
    targets = targets[(targets > 0) & (targets < len(code))]
    # Any byte may look like a call, so a target must also follow the end of a function.
    called = targets[np.isin(octets[targets - 1], (_RET, _NOP, _INT3, 0))]
    aligned = np.arange(16, len(code), 16)
    padded = aligned[(octets[aligned - 2] == _INT3) & (octets[aligned - 1] == _INT3)]
    starts = np.concatenate([called, padded])
    return starts[~np.isin(octets[starts], (_INT3, 0))]


def _aarch64_starts(code: bytes) -> NDArray[np.int64]:
    words = np.frombuffer(code, "<i4", len(code) // 4)
    calls = np.flatnonzero(words.view("<u4") >> 26 == 0b100101)
    targets: NDArray[np.int64] = calls + (words[calls] << 6 >> 6)
    return 4 * targets[(targets >= 0) & (targets < len(words))]


def arm_code_blocks(
    address: int, code: bytes, architecture: Architecture | None
) -> Iterator[CodeBlock]:
    """A function's code without the constants that it loads from among its instructions."""
    if architecture is None:
        architecture = ARM if address % 4 == 0 and looks_like_arm(code[3::4]) else THUMB
    step = _arm_step if architecture == ARM else _thumb_step
    constants: set[int] = set()
    start = offset = 0
    while offset < len(code):
        if offset in constants:
            if start < offset:
                yield CodeBlock(address + start, code[start:offset], architecture)
            start = offset = offset + 4
            continue
        size, distance, width = step(int.from_bytes(code[offset : offset + 4], "little"))
        # Loads count from the program counter, which is two instructions on and word-aligned.
        counter = ((address + offset + (8 if architecture == ARM else 4)) & ~3) - address
        constants.update(range(counter + distance, counter + distance + width, 4))
        offset += size
    if start < len(code):
        yield CodeBlock(address + start, code[start:], architecture)


def _arm_step(word: int) -> tuple[int, int, int]:
    """The size of an instruction, and the distance and width of the constant it loads, if any."""
    if word & 0x0FFF0000 == 0x059F0000:  # ldr
        return 4, word & 0xFFF, 4
    if word & 0x0FBF0E00 == 0x0D9F0A00:  # vldr
        return 4, (word & 0xFF) * 4, 8 if word & 0x100 else 4
    return 4, 0, 0


def _thumb_step(word: int) -> tuple[int, int, int]:
    first, second = word & 0xFFFF, word >> 16
    if first & 0xF800 == 0x4800:  # ldr
        return 2, (first & 0xFF) * 4, 4
    if first == 0xF8DF:  # ldr.w
        return 4, second & 0xFFF, 4
    if first < 0xE800:
        return 2, 0, 0
    return _arm_step(first << 16 | second) if first >> 8 == 0xED else (4, 0, 0)
