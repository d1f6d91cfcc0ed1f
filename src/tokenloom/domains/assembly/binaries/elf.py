"""ELF: functions come from both symbol tables and from the unwind tables."""

import re
from collections.abc import Iterator

from lief import ELF

from tokenloom.domains.assembly.architectures import ARCHITECTURES, ARM, THUMB, Architecture
from tokenloom.domains.assembly.binaries.sections import (
    Section,
    Start,
    as_name,
    bytes_at,
    place,
    supported,
)
from tokenloom.domains.assembly.binaries.unwinding import eh_frame_ranges, exidx_starts
from tokenloom.domains.assembly.functions import STUB_SECTION
from tokenloom.errors import TokenloomError

# No table of a stripped file describes these few instructions.
_START_UP = (".init", ".fini")
_MAPPING_SYMBOL = re.compile(r"\$([adtx])(?:\..*|rv.*)?")


def code_sections(data: bytes, _: Architecture | None) -> list[Section]:
    config = ELF.ParserConfig()
    config.parse_notes = config.parse_overlay = config.parse_symbol_versions = False
    binary = ELF.parse(data, config)
    if binary is None:
        raise TokenloomError("it is damaged")
    architecture = _architecture(binary.header)
    is_object = binary.header.file_type == ELF.Header.FILE_TYPE.REL
    numbered = {
        index: Section(
            as_name(section.name),
            section.virtual_address,
            bytes_at(data, section.offset, section.size),
            architecture,
        )
        for index, section in enumerate(binary.sections)
        if section.has(ELF.Section.FLAGS.EXECINSTR)
        and section.type == ELF.Section.TYPE.PROGBITS
        and not STUB_SECTION.fullmatch(as_name(section.name))
    }
    sections = list(numbered.values()) if binary.sections else _segments(binary, data, architecture)
    starts: list[Start] = []
    for symbol in binary.symbols:
        section = numbered.get(symbol.shndx)
        if symbol.type == ELF.Symbol.TYPE.FUNC and symbol.shndx:
            start = _start(symbol.value, symbol.size, as_name(symbol.name), architecture)
            # In an object file every section starts at zero.
            (section.starts if section else starts).append(start)
        elif section and (mapping := _MAPPING_SYMBOL.fullmatch(as_name(symbol.name))):
            kinds = {"a": ARM, "t": THUMB, "x": architecture, "d": None}
            section.switches.append((symbol.value, kinds[mapping[1]]))
    if not is_object:
        place(starts + list(_unwind_starts(binary, data)), sections)
    return [section for section in sections if section.starts or section.name not in _START_UP]


def _architecture(header: ELF.Header) -> Architecture:
    if header.identity_data == ELF.Header.ELF_DATA.MSB:
        raise TokenloomError("it is big-endian, and only little-endian code is read")
    if header.machine_type == ELF.ARCH.RISCV and header.identity_class == ELF.Header.CLASS.ELF32:
        return ARCHITECTURES["riscv32"]
    return supported(header.machine_type)


def _segments(binary: ELF.Binary, data: bytes, architecture: Architecture) -> list[Section]:
    """Firmware often has no table of sections."""
    return [
        Section(
            f"the segment at {segment.virtual_address:#x}",
            segment.virtual_address,
            bytes_at(data, segment.file_offset, segment.physical_size),
            architecture,
        )
        for segment in binary.segments
        if segment.type == ELF.Segment.TYPE.LOAD and segment.has(ELF.Segment.FLAGS.X)
    ]


def _start(value: int, size: int, name: str, architecture: Architecture) -> Start:
    if architecture == ARM:
        return Start(value & ~1, size, name, THUMB if value & 1 else ARM)
    return Start(value, size, name)


def _unwind_starts(binary: ELF.Binary, data: bytes) -> Iterator[Start]:
    pointer_size = 8 if binary.header.identity_class == ELF.Header.CLASS.ELF64 else 4
    for section in binary.sections:
        if section.name == ".eh_frame" and section.type != ELF.Section.TYPE.NOBITS:
            table = bytes_at(data, section.offset, section.size)
            ranges = eh_frame_ranges(table, section.virtual_address, pointer_size)
            yield from (Start(address, size) for address, size in ranges if size > 0)
        elif section.type == ELF.Section.TYPE.ARM_EXIDX:
            table = bytes_at(data, section.offset, section.size)
            yield from map(Start, exidx_starts(table, section.virtual_address))
    if not binary.sections:
        yield from (Start(found.address, found.size) for found in binary.functions if found.size)
