"""Mach-O: functions come from the table of function starts, and their names from symbols."""

from collections.abc import Iterator

from lief import MachO

from tokenloom.domains.assembly.architectures import Architecture
from tokenloom.domains.assembly.binaries.sections import (
    Section,
    Start,
    as_name,
    bytes_at,
    place,
    supported,
)
from tokenloom.domains.assembly.functions import STUB_SECTION
from tokenloom.errors import TokenloomError

_HOLDS_CODE = MachO.Section.FLAGS.PURE_INSTRUCTIONS, MachO.Section.FLAGS.SOME_INSTRUCTIONS
_DEBUGGING_AND_TYPE, _IN_A_SECTION = 0xEE, 0x0E


def code_sections(data: bytes, chosen: Architecture | None) -> list[Section]:
    slices = MachO.parse(data, config=MachO.ParserConfig.quick)
    if slices is None or not slices.size:
        raise TokenloomError("it is damaged")
    binary = _choose_slice(list(slices), chosen)
    architecture = supported(binary.header.cpu_type)
    sections = [
        Section(
            as_name(section.name),
            section.virtual_address,
            bytes_at(data, binary.fat_offset + section.offset, section.size),
            architecture,
        )
        for section in binary.sections
        if any(map(section.has, _HOLDS_CODE)) and not STUB_SECTION.fullmatch(as_name(section.name))
    ]
    place(_starts(binary), sections)
    for entry in binary.data_in_code.entries if binary.data_in_code is not None else ():
        address = binary.imagebase + entry.offset
        for section in sections:
            if section.holds(address):
                section.switches.extend([(address, None), (address + entry.length, architecture)])
    return sections


def _choose_slice(slices: list[MachO.Binary], chosen: Architecture | None) -> MachO.Binary:
    if chosen is None or len(slices) == 1:
        return slices[0]
    present = {supported(binary.header.cpu_type).name: binary for binary in reversed(slices)}
    if chosen.name not in present:
        raise TokenloomError(
            f"it has no {chosen.name} code. Give --architecture one of: {', '.join(present)}"
        )
    return present[chosen.name]


def _starts(binary: MachO.Binary) -> Iterator[Start]:
    if binary.function_starts is not None:
        for offset in binary.function_starts.functions:
            yield Start(binary.imagebase + offset)
    for symbol in binary.symbols:
        name = as_name(symbol.name)
        is_label = name.startswith(("L", "ltmp"))
        if symbol.raw_type & _DEBUGGING_AND_TYPE == _IN_A_SECTION and not is_label:
            yield Start(symbol.value, name=name)
