"""Cutting a section of machine code into functions, and turning functions into documents.

Symbols and unwind tables say where most functions start. Where they cover too little of a section,
more starts are guessed from calls and padding. Data among the instructions is left out, so a
function is a list of code blocks.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.domains.assembly.architectures import ARM, THUMB, Architecture, looks_like_arm
from tokenloom.domains.assembly.syntax import masked
from tokenloom.domains.domain import Document, FileContents, Preparation, Skipped

STUB_SECTION = re.compile(r"\.i?plt(?:\..*)?|(?:__TEXT,)?__(?:auth_|objc_|symbol_)?stub.*")
"""The names of sections that hold only the linker's jumps into other libraries."""

_WELL_COVERED = 0.75
_PADDING_BYTES = b"\x00\x90\xcc"
_CALL, _RET, _NOP, _INT3 = 0xE8, 0xC3, 0x90, 0xCC


class CodeBlock(NamedTuple):
    """Instructions that follow each other with no data between."""

    address: int
    code: bytes
    architecture: Architecture


class Function(NamedTuple):
    """A function's machine code, before it is decoded."""

    name: str
    blocks: Sequence[CodeBlock]


class FunctionText(NamedTuple):
    """The prepared text of a function, or why it has none."""

    name: str
    text: str
    problem: str | None = None


class Start(NamedTuple):
    """Where a symbol or an unwind table says that a function begins."""

    address: int
    size: int = 0
    """The size in bytes, or zero if not stated: the function then ends where the next starts."""
    name: str = ""
    architecture: Architecture | None = None
    """ARM or Thumb, where the symbol says which."""
    continues: int | None = None
    """The address of an earlier function, if this start is one more piece of that function."""


@dataclass(frozen=True)
class Section:
    """A section of code in a binary, and what the file's tables say about it."""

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
    """List a section's functions in address order, and report if they leave much of it out."""
    starts = _merged(start for start in section.starts if section.holds(start.address))
    extents = _extents(starts, section.end)
    if section.omits_leaves or _is_poorly_covered(section, extents):
        guesses = likely_starts(section.address, section.code, section.architecture)
        if not starts:
            guesses.append(section.address)
        extents = _extents(_merged([*starts, *map(Start, guesses)]), section.end)
    section.switches.sort(key=lambda switch: switch[0])
    blocks: dict[int, list[CodeBlock]] = {}
    functions = []
    for start, end in extents:
        if start.continues in blocks:
            blocks[start.continues] += _code_blocks(section, start, end)
        else:
            blocks[start.address] = list(_code_blocks(section, start, end))
            functions.append(Function(start.name or unnamed(start.address), blocks[start.address]))
    return functions, _uncovered(section, extents)


def as_documents(
    file: str, functions: Sequence[FunctionText], preparation: Preparation
) -> FileContents:
    """Make a document of each function that could be read, and list the others as skipped."""
    documents, skipped = [], []
    for name, text, problem in functions:
        if problem or not text:
            skipped.append(Skipped(f"{file}, {name}", problem or "it holds only padding or data"))
        else:
            documents.append(Document(name, text))
    if preparation.mask_addresses and documents:
        names, texts = zip(*documents, strict=True)
        documents = list(map(Document, names, masked(pl.Series(texts), preparation.special_tokens)))
    return FileContents(documents, skipped)


def unnamed(address: int) -> str:
    """Make up a name for a function that has none."""
    return f"sub_{address:x}"


# From starts to code blocks


def _merged(starts: Iterable[Start]) -> list[Start]:
    """Keep one start for each address, with the shortest of its names and its largest size."""
    merged: dict[int, Start] = {}
    for start in sorted(starts, key=lambda s: (s.address, not s.name, len(s.name), s.name)):
        first = merged.setdefault(start.address, start)
        if start.size > first.size:
            merged[start.address] = first._replace(size=start.size, continues=start.continues)
    return list(merged.values())


def _extents(starts: list[Start], section_end: int) -> list[tuple[Start, int]]:
    """Pair each function's start with its end address.

    A start inside a function of known size is only another entry point, and is dropped.
    """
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
    """Report the bytes of a section that lie in no function, if they are a large share.

    Small gaps are normal, for alignment and start-up code.
    """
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
    """Yield the blocks of code from `start` up to `end`, without the data among them."""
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


# Guessing the starts that no table states


def likely_starts(address: int, code: bytes, architecture: Architecture) -> list[int]:
    """Guess function starts: the addresses that a section calls, or that follow padding."""
    finder = {"X86": _x86_starts, "ARM64": _aarch64_starts}.get(architecture.family)
    if not finder or len(code) < 16:
        return []
    return [address + offset for offset in np.unique(finder(code)).tolist()]


def _x86_starts(code: bytes) -> NDArray[np.int64]:
    """Find the offsets that are the target of a `call`, or are aligned and follow `int3`s."""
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
    """Find the offsets that are the target of a `bl`."""
    words = np.frombuffer(code, "<i4", len(code) // 4)
    calls = np.flatnonzero(words.view("<u4") >> 26 == 0b100101)
    targets: NDArray[np.int64] = calls + (words[calls] << 6 >> 6)
    return 4 * targets[(targets >= 0) & (targets < len(words))]


# Constants among ARM and Thumb instructions


def arm_code_blocks(
    address: int, code: bytes, architecture: Architecture | None
) -> Iterator[CodeBlock]:
    """Split an ARM or Thumb function round the constants that it loads from its own code.

    If `architecture` is `None`, it is guessed from the code.
    """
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
    """Give an ARM instruction's size, and the distance and width of any constant it loads."""
    if word & 0x0FFF0000 == 0x059F0000:  # ldr
        return 4, word & 0xFFF, 4
    if word & 0x0FBF0E00 == 0x0D9F0A00:  # vldr
        return 4, (word & 0xFF) * 4, 8 if word & 0x100 else 4
    return 4, 0, 0


def _thumb_step(word: int) -> tuple[int, int, int]:
    """Give a Thumb instruction's size, and the distance and width of any constant it loads."""
    first, second = word & 0xFFFF, word >> 16
    if first & 0xF800 == 0x4800:  # ldr
        return 2, (first & 0xFF) * 4, 4
    if first == 0xF8DF:  # ldr.w
        return 4, second & 0xFFF, 4
    if first < 0xE800:
        return 2, 0, 0
    return _arm_step(first << 16 | second) if first >> 8 == 0xED else (4, 0, 0)
