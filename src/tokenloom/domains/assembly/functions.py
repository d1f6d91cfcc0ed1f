"""Cutting a section of machine code into functions, and the values that describe a function.

Symbols and unwind tables say where most functions start. Where they cover too little of a section,
more starts are guessed from calls and padding. Data among the instructions is left out, so a
function is a list of code blocks.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenloom.domains.assembly.architectures import Architecture, arm_and_thumb, looks_like_arm
from tokenloom.domains.assembly.statements import Line
from tokenloom.domains.domain import Skipped

STUB_SECTION = re.compile(
    r"\.i?plt(?:\..*)?|\.MIPS\.stubs|\.glink|(?:__TEXT,)?__(?:auth_|objc_|symbol_)?stub.*"
)
"""The names of sections that hold only the linker's jumps into other libraries."""

_WELL_COVERED = 0.75
_LONGEST_TRACEBACK_TABLE = 64
_PADDING_BYTES = b"\x00\x90\xcc"
_CALL, _RET, _NOP, _INT3 = 0xE8, 0xC3, 0x90, 0xCC


class CodeBlock(NamedTuple):
    """Instructions that follow each other with no data between."""

    address: int
    code: bytes
    architecture: Architecture


class Reference(NamedTuple):
    """What a relocation or a name says about where an instruction goes, whatever its bytes say."""

    address: int
    """The address of the instruction, or of any byte of it."""
    target: int | None = None
    """The address that it goes to, or `None` if that is in another section or file."""
    name: str | None = None
    """The imported function that it goes to."""
    is_slot: bool = False
    """Whether it may read the function's address from a table, such as the GOT."""


@dataclass(frozen=True, eq=False)
class Image:
    """What a linked program says about the addresses in its code."""

    sections: Sequence[range] = ()
    """The program's own memory, if instructions can hold absolute addresses in it."""
    slots: Mapping[int, str] = field(default_factory=dict)
    """The imported function whose address the loader writes at each address."""
    stubs: Mapping[int, str] = field(default_factory=dict)
    """The imported function that the stub at each address goes to, where the file states it."""
    stub_code: Sequence[CodeBlock] = ()
    """Code that may hold further stubs."""
    got: int = 0
    """The address that 32-bit x86 stubs count their slots from."""


NO_IMAGE = Image()


class Function(NamedTuple):
    """A function before it is prepared: machine code in `blocks`, or else text in `lines`."""

    name: str
    blocks: Sequence[CodeBlock] = ()
    lines: Sequence[Line] = ()
    addresses: Sequence[int] | None = None
    """The address of each of `lines`. If `None`, the place of a line stands in for its address."""
    references: Sequence[Reference] = ()
    image: Image = NO_IMAGE
    problem: str | None = None
    """Why the function cannot be read."""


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
    references: list[Reference] = field(default_factory=list)
    omits_leaves: bool = False
    """Whether the format leaves out functions that call no others, as PE's unwind table does."""

    @property
    def end(self) -> int:
        return self.address + len(self.code)

    def holds(self, address: int) -> bool:
        return self.address <= address < self.end


def find_functions_in(
    section: Section, image: Image = NO_IMAGE
) -> tuple[list[Function], list[Skipped]]:
    """List a section's functions in address order, and report if they leave much of it out."""
    starts = _merged(start for start in section.starts if section.holds(start.address))
    extents = _extents(starts, section.end)
    if section.omits_leaves or _is_poorly_covered(section, extents):
        guesses = likely_starts(section.address, section.code, section.architecture)
        if not starts:
            guesses.append(section.address)
        extents = _extents(_merged([*starts, *map(Start, guesses)]), section.end)
    section.switches.sort(key=lambda switch: switch[0])
    references = sorted(section.references, key=lambda reference: reference.address)
    places = [reference.address for reference in references]
    blocks: dict[int, list[CodeBlock]] = {}
    functions = []
    for start, end in extents:
        if start.continues in blocks:
            blocks[start.continues] += _code_blocks(section, start, end)
        else:
            blocks[start.address] = list(_code_blocks(section, start, end))
            own = references[bisect_left(places, start.address) : bisect_left(places, end)]
            name = start.name or unnamed(start.address)
            functions.append(Function(name, blocks[start.address], references=own, image=image))
    return functions, _uncovered(section, extents)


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
    if not switches:
        code = section.code[address - section.address : end - section.address]
        architecture = start.architecture or _likely_mode(address, code, section.architecture)
        yield from without_data(CodeBlock(address, code, architecture))
        return
    index = bisect_right(switches, address, key=lambda switch: switch[0])
    current = switches[index - 1][1] if index else start.architecture or section.architecture
    while address < end:
        stop, following = switches[index] if index < len(switches) else (end, None)
        stop = min(stop, end)
        if current and stop > address:
            code = section.code[address - section.address : stop - section.address]
            yield CodeBlock(address, code, current)
        address, current, index = stop, following, index + 1


# Guessing the starts that no table states


def likely_starts(address: int, code: bytes, architecture: Architecture) -> list[int]:
    """Guess function starts: the addresses that a section calls, or that follow padding."""
    if len(code) < 16:
        return []
    if architecture.family == "X86":
        offsets = _x86_starts(code)
    else:
        words = np.frombuffer(code, ">u4" if architecture.is_big_endian else "<u4", len(code) // 4)
        offsets = 4 * _called_words(words.astype(np.int64), address, architecture.family)
    return [address + offset for offset in np.unique(offsets).tolist() if 0 <= offset < len(code)]


def _x86_starts(code: bytes) -> NDArray[np.int64]:
    """Find the offsets that are the target of a `call`, or are aligned and follow `int3`s."""
    octets = np.frombuffer(code, np.uint8)
    after_calls = np.flatnonzero(octets[:-4] == _CALL) + 5
    distances = octets[after_calls[:, None] + np.arange(-4, 0)].view("<i4")[:, 0]
    targets = after_calls + distances
    targets = targets[(targets >= 0) & (targets < len(code))]
    # Any byte may look like a call, so a target must also follow the end of a function.
    called = targets[np.isin(octets[targets - 1], (_RET, _NOP, _INT3, 0)) | (targets == 0)]
    aligned = np.arange(16, len(code), 16)
    padded = aligned[(octets[aligned - 2] == _INT3) & (octets[aligned - 1] == _INT3)]
    starts = np.concatenate([called, padded])
    return starts[~np.isin(octets[starts], (_INT3, 0))]


def _called_words(words: NDArray[np.int64], address: int, family: str) -> NDArray[np.int64]:
    """Find the places of the functions that are called, where every instruction is one word."""
    places = np.arange(len(words))
    if family == "ARM64":  # bl
        return np.extract(words >> 26 == 0b100101, places + _signed(words, 26))
    if family == "PPC":  # bl, but not the one to the next word, which only reads the counter.
        distances = _signed(words >> 2, 24)
        return np.extract((words & 0xFC000003 == 0x48000001) & (distances != 1), places + distances)
    if family == "MIPS":  # jal, bal, and the three instructions that set gp from t9 on entry.
        absolute = (words & 0x3FFFFFF) - (address >> 2 & 0x3FFFFFF)
        distances = _signed(words, 16)
        near = (places + 1 + distances)[(words >> 16 == 0x0411) & (distances > 1)]
        entries = places[:-2][(words[:-2] >> 16 == 0x3C1C) & (words[2:] == 0x0399E021)]
        return np.concatenate([absolute[words >> 26 == 3], near, entries])
    return places[:0]


def _signed(words: NDArray[np.int64], bits: int) -> NDArray[np.int64]:
    return words << (64 - bits) >> (64 - bits)


# Data among instructions, where no symbol marks it


def without_data(block: CodeBlock) -> Iterator[CodeBlock]:
    """Split a function's code round the data that its compiler put there."""
    address, code, architecture = block
    if architecture.family == "ARM":
        yield from _without_constants(address, code, architecture)
    elif architecture.family == "PPC":
        # A word of zeros, which is no instruction, starts the table that follows a function.
        zeros = np.flatnonzero(np.frombuffer(code, "u4", len(code) // 4) == 0)
        is_table = len(zeros) and len(code) - 4 * zeros[0] <= _LONGEST_TRACEBACK_TABLE
        yield block._replace(code=code[: 4 * zeros[0]]) if is_table else block
    else:
        yield block


def _likely_mode(address: int, code: bytes, architecture: Architecture) -> Architecture:
    """Guess whether a function of an ARM program is in ARM or in Thumb."""
    if architecture.family != "ARM":
        return architecture
    arm, thumb = arm_and_thumb(architecture)
    return arm if address % 4 == 0 and looks_like_arm(code, arm) else thumb


def _without_constants(
    address: int, code: bytes, architecture: Architecture
) -> Iterator[CodeBlock]:
    """Split an ARM or Thumb function round the constants that it loads from its own code."""
    is_arm = architecture == arm_and_thumb(architecture)[0]
    step, width = (_arm_step, 4) if is_arm else (_thumb_step, 2)
    little = code
    if architecture.is_big_endian:
        little = np.frombuffer(code, f"u{width}", len(code) // width).byteswap().tobytes()
    constants: set[int] = set()
    start = offset = 0
    while offset < len(code):
        if offset in constants:
            if start < offset:
                yield CodeBlock(address + start, code[start:offset], architecture)
            start = offset = offset + 4
            continue
        size, distance, width = step(int.from_bytes(little[offset : offset + 4], "little"))
        # Loads count from the program counter, which is two instructions on and word-aligned.
        counter = ((address + offset + (8 if is_arm else 4)) & ~3) - address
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
