"""Finding the code and the function starts in ELF, PE and Mach-O files, with LIEF.

Each format has a reader that gives the file's code sections, with the starts that its symbols and
unwind tables state. `functions` then cuts the sections into functions. A damaged file can crash
LIEF, so `binaries` calls this module only in a child process.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO

import lief
from lief import ELF, PE, MachO

from tokenloom.domains.assembly.architectures import (
    ARCHITECTURES,
    ARM,
    THUMB,
    Architecture,
    find_architecture,
)
from tokenloom.domains.assembly.functions import (
    STUB_SECTION,
    Function,
    Section,
    Start,
    find_functions_in,
)
from tokenloom.domains.domain import Skipped
from tokenloom.errors import Option, TokenloomError

# ELF. No table of a stripped file describes the few instructions in the start-up sections.
_START_UP_SECTIONS = (".init", ".fini")
_MAPPING_SYMBOL = re.compile(r"\$([adtx])(?:\..*|rv.*)?")
_POINTER_FORMATS = {0x2: "<H", 0x3: "<I", 0x4: "<Q", 0xA: "<h", 0xB: "<i", 0xC: "<q"}
_RELATIVE = 0x10

# PE.
_LONGEST_CHAIN = 32
_IL_ONLY = 1

# Mach-O.
_HOLDS_CODE = MachO.Section.FLAGS.PURE_INSTRUCTIONS, MachO.Section.FLAGS.SOME_INSTRUCTIONS
_DEBUGGING_AND_TYPE, _IN_A_SECTION = 0xEE, 0x0E


def find_executable_functions(
    data: bytes, file_format: str | None, chosen: Architecture | None
) -> tuple[list[Function], list[Skipped]]:
    """List the functions of one ELF, PE or Mach-O file, and the parts that are left out."""
    lief.logging.disable()
    reader = _READERS.get(file_format)
    if not reader:
        raise TokenloomError("it is no ELF, PE or Mach-O file")
    try:
        sections = reader(data, chosen)
    # LIEF's bindings raise these for a field that holds nonsense.
    except (ValueError, TypeError, RuntimeError, OverflowError, MemoryError) as error:
        raise TokenloomError("it is damaged") from error
    functions, left_out = [], []
    for section in sections:
        found, missed = find_functions_in(section)
        functions += found
        left_out += missed
    return functions, left_out


# ELF


def _elf_sections(data: bytes, _: Architecture | None) -> list[Section]:
    """Read an ELF file's code sections, with starts from its symbol and unwind tables."""
    config = ELF.ParserConfig()
    config.parse_notes = config.parse_overlay = config.parse_symbol_versions = False
    binary = ELF.parse(data, config)
    if binary is None:
        raise TokenloomError("it is damaged")
    architecture = _elf_architecture(binary.header)
    is_object = binary.header.file_type == ELF.Header.FILE_TYPE.REL
    numbered = {
        index: Section(
            _as_name(section.name),
            section.virtual_address,
            _bytes_at(data, section.offset, section.size),
            architecture,
        )
        for index, section in enumerate(binary.sections)
        if section.has(ELF.Section.FLAGS.EXECINSTR)
        and section.type == ELF.Section.TYPE.PROGBITS
        and not STUB_SECTION.fullmatch(_as_name(section.name))
    }
    sections = (
        list(numbered.values()) if binary.sections else _elf_segments(binary, data, architecture)
    )
    starts: list[Start] = []
    for symbol in binary.symbols:
        section = numbered.get(symbol.shndx)
        if symbol.type == ELF.Symbol.TYPE.FUNC and symbol.shndx:
            start = _elf_start(symbol.value, symbol.size, _as_name(symbol.name), architecture)
            # In an object file every section starts at zero.
            (section.starts if section else starts).append(start)
        elif section and (mapping := _MAPPING_SYMBOL.fullmatch(_as_name(symbol.name))):
            kinds = {"a": ARM, "t": THUMB, "x": architecture, "d": None}
            section.switches.append((symbol.value, kinds[mapping[1]]))
    if not is_object:
        _assign_to_sections(starts + list(_elf_unwind_starts(binary, data)), sections)
    return [
        section for section in sections if section.starts or section.name not in _START_UP_SECTIONS
    ]


def _elf_architecture(header: ELF.Header) -> Architecture:
    if header.identity_data == ELF.Header.ELF_DATA.MSB:
        raise TokenloomError("it is big-endian, and only little-endian code is read")
    if header.machine_type == ELF.ARCH.RISCV and header.identity_class == ELF.Header.CLASS.ELF32:
        return ARCHITECTURES["riscv32"]
    return _supported_architecture(header.machine_type)


def _elf_segments(binary: ELF.Binary, data: bytes, architecture: Architecture) -> list[Section]:
    """Use the executable segments as sections, since firmware often has no section table."""
    return [
        Section(
            f"the segment at {segment.virtual_address:#x}",
            segment.virtual_address,
            _bytes_at(data, segment.file_offset, segment.physical_size),
            architecture,
        )
        for segment in binary.segments
        if segment.type == ELF.Segment.TYPE.LOAD and segment.has(ELF.Segment.FLAGS.X)
    ]


def _elf_start(value: int, size: int, name: str, architecture: Architecture) -> Start:
    """Make the start for a function symbol. On ARM, an odd address marks Thumb code."""
    if architecture == ARM:
        return Start(value & ~1, size, name, THUMB if value & 1 else ARM)
    return Start(value, size, name)


def _elf_unwind_starts(binary: ELF.Binary, data: bytes) -> Iterator[Start]:
    """Yield the function starts in an ELF file's unwind tables.

    The unwind tables outlive stripping, and give the extent of nearly every function. We read them
    ourselves because LIEF reads them only through an index that static programs lack, and loses the
    entries of constructors, while pyelftools is 100 times slower.
    """
    pointer_size = 8 if binary.header.identity_class == ELF.Header.CLASS.ELF64 else 4
    for section in binary.sections:
        if section.name == ".eh_frame" and section.type != ELF.Section.TYPE.NOBITS:
            table = _bytes_at(data, section.offset, section.size)
            ranges = eh_frame_ranges(table, section.virtual_address, pointer_size)
            yield from (Start(address, size) for address, size in ranges if size > 0)
        elif section.type == ELF.Section.TYPE.ARM_EXIDX:
            table = _bytes_at(data, section.offset, section.size)
            yield from map(Start, exidx_starts(table, section.virtual_address))
    if not binary.sections:
        yield from (Start(found.address, found.size) for found in binary.functions if found.size)


def eh_frame_ranges(table: bytes, address: int, pointer_size: int) -> Iterator[tuple[int, int]]:
    """Yield the start and size of each function in `.eh_frame`, as far as it can be read."""
    formats = {0: "<Q" if pointer_size == 8 else "<I", **_POINTER_FORMATS}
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
    """Read how the entries under one header (a CIE) encode their addresses."""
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
    """Yield the starts in `.ARM.exidx`, each stored as a signed 31-bit distance from its entry."""
    for offset in range(0, len(table) - 7, 8):
        distance = int.from_bytes(table[offset : offset + 4], "little") & 0x7FFFFFFF
        yield (address + offset + distance - (distance >> 30 << 31)) & ~1


# PE


def _pe_sections(data: bytes, _: Architecture | None) -> list[Section]:
    """Read a PE file's code sections, with starts from its unwind table, symbols and exports."""
    config = PE.ParserConfig()
    config.parse_exceptions = True
    config.parse_imports = config.parse_reloc = config.parse_rsrc = config.parse_signature = False
    binary = PE.parse(data, config)
    if binary is None:
        raise TokenloomError("it is damaged, or a DOS program")
    if _is_bytecode(binary):
        raise TokenloomError("it holds .NET bytecode, not machine code")
    architecture = _supported_architecture(binary.header.machine)
    sections = [
        Section(
            _as_name(section.name),
            binary.imagebase + section.virtual_address,
            _bytes_at(data, section.offset, section.size)[: section.virtual_size or None],
            architecture,
            omits_leaves=True,
        )
        for section in binary.sections
        if section.has_characteristic(PE.Section.CHARACTERISTICS.MEM_EXECUTE)
    ]
    starts = [*_pe_unwind_starts(binary), *_pe_named_starts(binary), Start(binary.entrypoint)]
    if architecture == ARM:
        starts = [start._replace(address=start.address & ~1) for start in starts]
    _assign_to_sections(starts, sections)
    return sections


def _is_bytecode(binary: PE.Binary) -> bool:
    """Say whether a PE file holds only .NET bytecode."""
    runtime = binary.data_directory(PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER)
    if runtime is None or not runtime.rva:
        return False
    flags = bytes(binary.get_content_from_virtual_address(runtime.rva + 16, 1))
    return any(flag & _IL_ONLY for flag in flags)


def _pe_unwind_starts(binary: PE.Binary) -> Iterator[Start]:
    base = binary.imagebase
    for entry in binary.exceptions:
        if isinstance(entry, PE.RuntimeFunctionAArch64):
            yield Start(base + entry.rva_start, entry.length)
        elif isinstance(entry, PE.RuntimeFunctionX64):
            # MSVC describes a function in several entries, each chained to the one before.
            root = entry
            for _ in range(_LONGEST_CHAIN):
                if root.unwind_info is None or root.unwind_info.chained is None:
                    break
                root = root.unwind_info.chained
            continues = None if root is entry else base + root.rva_start
            size = max(entry.rva_end - entry.rva_start, 0)
            yield Start(base + entry.rva_start, size, continues=continues)


def _pe_named_starts(binary: PE.Binary) -> Iterator[Start]:
    base = binary.imagebase
    origins = dict(enumerate((section.virtual_address for section in binary.sections), start=1))
    for symbol in binary.symbols:
        if symbol.complex_type == symbol.COMPLEX_TYPE.FUNCTION and symbol.section_idx in origins:
            address = base + origins[symbol.section_idx] + symbol.value
            yield Start(address, name=_as_name(symbol.name))
    if (exports := binary.get_export()) is not None:
        for export in exports.entries:
            if not export.is_forwarded:
                yield Start(base + export.address, name=_as_name(export.name))


# Mach-O


def _macho_sections(data: bytes, chosen: Architecture | None) -> list[Section]:
    """Read a Mach-O file's code sections, with their function starts and embedded data."""
    slices = MachO.parse(data, config=MachO.ParserConfig.quick)
    if slices is None or not slices.size:
        raise TokenloomError("it is damaged")
    binary = _choose_slice(list(slices), chosen)
    architecture = _supported_architecture(binary.header.cpu_type)
    sections = [
        Section(
            _as_name(section.name),
            section.virtual_address,
            _bytes_at(data, binary.fat_offset + section.offset, section.size),
            architecture,
        )
        for section in binary.sections
        if any(map(section.has, _HOLDS_CODE)) and not STUB_SECTION.fullmatch(_as_name(section.name))
    ]
    _assign_to_sections(_macho_starts(binary), sections)
    for entry in binary.data_in_code.entries if binary.data_in_code is not None else ():
        address = binary.imagebase + entry.offset
        for section in sections:
            if section.holds(address):
                section.switches.extend([(address, None), (address + entry.length, architecture)])
    return sections


def _choose_slice(slices: list[MachO.Binary], chosen: Architecture | None) -> MachO.Binary:
    """Pick the slice of a universal file for the chosen architecture, or else the first."""
    if chosen is None or len(slices) == 1:
        return slices[0]
    present = {
        _supported_architecture(binary.header.cpu_type).name: binary for binary in reversed(slices)
    }
    if chosen.name not in present:
        raise TokenloomError(
            f"it has no {chosen.name} code. Choose with ",
            Option("architecture"),
            f" from {', '.join(present)}",
        )
    return present[chosen.name]


def _macho_starts(binary: MachO.Binary) -> Iterator[Start]:
    if binary.function_starts is not None:
        for offset in binary.function_starts.functions:
            yield Start(binary.imagebase + offset)
    for symbol in binary.symbols:
        name = _as_name(symbol.name)
        is_label = name.startswith(("L", "ltmp"))
        if symbol.raw_type & _DEBUGGING_AND_TYPE == _IN_A_SECTION and not is_label:
            yield Start(symbol.value, name=name)


# Shared by the three formats


_READERS: dict[str | None, Callable[[bytes, Architecture | None], list[Section]]] = {
    "elf": _elf_sections,
    "pe": _pe_sections,
    "macho": _macho_sections,
}


def _supported_architecture(machine: object) -> Architecture:
    """Find the architecture for one of LIEF's machine types, or raise if it is not supported."""
    name = getattr(machine, "name", str(machine))
    if architecture := find_architecture(name):
        return architecture
    if name in ("NONE", "UNKNOWN"):
        raise TokenloomError("it is damaged")
    raise TokenloomError(f"its architecture, {name}, is none of {', '.join(ARCHITECTURES)}")


def _bytes_at(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise TokenloomError("it is cut short")
    return data[offset : offset + size]


def _as_name(name: str | bytes) -> str:
    """Convert a name to text. LIEF gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def _assign_to_sections(starts: Iterable[Start], sections: list[Section]) -> None:
    """Add each start to the section that holds it. Starts in stubs and data are dropped."""
    ordered = sorted(sections, key=lambda section: section.address)
    addresses = [section.address for section in ordered]
    for start in starts:
        index = bisect_right(addresses, start.address) - 1
        if index >= 0 and ordered[index].holds(start.address):
            ordered[index].starts.append(start)
