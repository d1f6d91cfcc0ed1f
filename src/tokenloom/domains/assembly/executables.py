"""Finding the code and the function starts in Windows and Mach-O files, with LIEF. `elf` does ELF.

Each format has a reader that gives the file's code sections, with the starts that its symbols and
unwind tables state. `functions` then cuts the sections into functions. A damaged file can crash
LIEF, so `binaries` calls this module only in a child process.
"""

import struct
from collections.abc import Callable, Iterator, Sequence

import lief
from lief import COFF, PE, MachO

from tokenloom.domains.assembly.architectures import Architecture, chosen_architecture
from tokenloom.domains.assembly.elf import read_elf
from tokenloom.domains.assembly.functions import (
    NO_IMAGE,
    STUB_SECTION,
    CodeBlock,
    Function,
    Image,
    Section,
    Start,
    find_functions_in,
)
from tokenloom.domains.assembly.imports import relocated
from tokenloom.domains.assembly.sections import (
    Program,
    as_name,
    assign_to_sections,
    bytes_at,
    require_within,
    supported_architecture,
)
from tokenloom.domains.domain import Preparation
from tokenloom.errors import Option, TokenloomError

# PE.
_LONGEST_CHAIN = 32
_IL_ONLY = 1
_SYMBOL_BYTES = 18
_SHORTEST_JUMP_TABLE = 3

# Mach-O.
_HOLDS_CODE = MachO.Section.FLAGS.PURE_INSTRUCTIONS, MachO.Section.FLAGS.SOME_INSTRUCTIONS
_DEBUGGING_AND_TYPE, _IN_A_SECTION = 0xEE, 0x0E
_POINTERS = (MachO.Section.TYPE.LAZY_SYMBOL_POINTERS, MachO.Section.TYPE.NON_LAZY_SYMBOL_POINTERS)
_HEADER_BYTES = 28
_UNIVERSAL = b"\xca\xfe\xba\xbe"


def find_executable_functions(
    data: bytes, file_format: str | None, preparation: Preparation
) -> list[Function]:
    """List the functions of one file. Code that is in none of them is one more, with a problem."""
    lief.logging.disable()
    reader = _READERS.get(file_format)
    if not reader:
        raise TokenloomError("it is no ELF, PE or Mach-O file")
    try:
        sections, image = reader(data, preparation)
    # LIEF's bindings raise these for a field that holds nonsense.
    except (ValueError, TypeError, RuntimeError, OverflowError, MemoryError) as error:
        raise TokenloomError("it is damaged") from error
    functions = []
    for section in sections:
        found, missed = find_functions_in(section, image)
        functions += found + [Function(name, problem=why) for name, why in missed]
    return functions


# PE


def _read_pe(data: bytes, preparation: Preparation) -> Program:
    """Read a PE file's code sections, with starts from its unwind table, symbols and exports."""
    config = PE.ParserConfig()
    config.parse_exceptions = True
    config.parse_imports = preparation.import_names
    config.parse_reloc = config.parse_rsrc = config.parse_signature = False
    binary = PE.parse(data, config)
    if binary is None:
        raise TokenloomError("it is damaged, or a DOS program")
    if _is_bytecode(binary):
        raise TokenloomError("it holds .NET bytecode, not machine code")
    architecture = supported_architecture(binary.header.machine)
    for section in binary.sections:
        require_within(data, section.offset, section.size)
    if binary.header.numberof_symbols:
        _require_symbols(data, binary.header.pointerto_symbol_table, binary.header.numberof_symbols)
    sections = [
        Section(
            as_name(section.name),
            binary.imagebase + section.virtual_address,
            bytes_at(data, section.offset, section.size)[: section.virtual_size or None],
            architecture,
            omits_leaves=True,
        )
        for section in binary.sections
        if section.has_characteristic(PE.Section.CHARACTERISTICS.MEM_EXECUTE)
    ]
    starts = [*_pe_unwind_starts(binary), *_pe_named_starts(binary), Start(binary.entrypoint)]
    if architecture.family == "ARM":
        starts = [start._replace(address=start.address & ~1) for start in starts]
    assign_to_sections(starts, sections)
    own = [
        range(start := binary.imagebase + section.virtual_address, start + section.virtual_size)
        for section in binary.sections
    ]
    # The linker puts its stubs among the program's own code.
    code = [CodeBlock(section.address, section.code, architecture) for section in sections]
    fixed = own if architecture.family == "X86" else ()
    return Program(sections, Image(fixed, dict(_pe_slots(binary)), stub_code=code))


def _require_symbols(data: bytes, offset: int, count: int) -> None:
    """Require a whole table of symbols, and the table of their names that follows it."""
    names = offset + count * _SYMBOL_BYTES
    require_within(data, names, int.from_bytes(bytes_at(data, names, 4), "little"))


def _pe_slots(binary: PE.Binary) -> Iterator[tuple[int, str]]:
    """Yield each import with its slot's address. One that has only a number is `WS2_32.115`."""
    size = 8 if binary.optional_header.magic == PE.PE_TYPE.PE32_PLUS else 4
    tables = [
        (each.import_address_table_rva, each.name, list(each.entries)) for each in binary.imports
    ]
    delayed = [(each.iat, each.name, list(each.entries)) for each in binary.delay_imports]
    libraries: list[tuple[int, str | bytes, Sequence[PE.ImportEntry | PE.DelayImportEntry]]]
    libraries = [*tables, *delayed]
    for table, library, entries in libraries:
        for index, entry in enumerate(entries):
            number = (
                f"{as_name(library).rpartition('.')[0]}.{entry.ordinal}" if entry.is_ordinal else ""
            )
            yield binary.imagebase + table + index * size, number or as_name(entry.name)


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
            yield Start(address, name=as_name(symbol.name))
    if (exports := binary.get_export()) is not None:
        for export in exports.entries:
            if not export.is_forwarded:
                yield Start(base + export.address, name=as_name(export.name))


# Windows object files


def _read_coff(data: bytes, _: Preparation) -> Program:
    """Read a Windows object file's code sections, with their symbols and relocations."""
    is_big = data.startswith(b"\0\0")
    offset, count = struct.unpack("<II", bytes_at(data, 48 if is_big else 8, 8))
    _require_symbols(data, offset + 2 * count * is_big, count)
    binary = COFF.parse(data)
    if binary is None:
        raise TokenloomError("it is damaged")
    architecture = supported_architecture(binary.header.machine)
    numbered = {}
    for number, found in enumerate(binary.sections, start=1):
        if not found.has_characteristic(PE.Section.CHARACTERISTICS.CNT_CODE):
            continue
        code = bytes_at(data, found.pointerto_raw_data, found.sizeof_raw_data)
        section = numbered[number] = Section(as_name(found.name), 0, code, architecture)
        for relocation in found.relocations:
            if symbol := relocation.symbol:
                target = symbol.value if symbol.section_idx == number else None
                kind, name = _kind(relocation.type), as_name(symbol.name)
                reference = relocated(
                    kind, relocation.address, name, not symbol.section_idx, target
                )
                section.references.extend([reference] if reference else [])
    for symbol in binary.symbols:
        if symbol.section_idx in numbered and (
            symbol.is_function or symbol.storage_class == symbol.STORAGE_CLASS.EXTERNAL
        ):
            numbered[symbol.section_idx].starts.append(
                Start(symbol.value, name=as_name(symbol.name))
            )
    for number, found in enumerate(binary.sections, start=1):
        if number in numbered and architecture.family == "X86":
            _mark_jump_tables(numbered[number], {each.address for each in found.relocations})
    return Program([section for section in numbered.values() if section.code], NO_IMAGE)


def _mark_jump_tables(section: Section, relocated_at: set[int]) -> None:
    """Mark as data the tables at the end of MSVC's functions: addresses, one after another."""
    for address in relocated_at:
        run = range(address, address + 4 * _SHORTEST_JUMP_TABLE, 4)
        if address - 4 not in relocated_at and relocated_at.issuperset(run):
            later = [start.address for start in section.starts if start.address > address]
            section.switches.extend(
                [(address, None), (min(later, default=section.end), section.architecture)]
            )


def _kind(relocation_type: object) -> str:
    return str(getattr(relocation_type, "name", ""))


# Mach-O


def _read_macho(data: bytes, preparation: Preparation) -> Program:
    """Read a Mach-O file's code sections, with their function starts and embedded data."""
    if data.startswith(_UNIVERSAL):
        # LIEF passes over a slice that is cut off.
        for _, _, offset, size, _ in struct.iter_unpack(">5I", bytes_at(data, 8, 20 * data[7])):
            require_within(data, offset, size)
    slices = MachO.parse(data, config=MachO.ParserConfig.quick)
    if slices is None or not slices.size:
        raise TokenloomError("it is damaged")
    binary = _choose_slice(list(slices), chosen_architecture(preparation.architecture))
    require_within(data, binary.fat_offset + _HEADER_BYTES, binary.header.sizeof_cmds)
    for segment in binary.segments:
        require_within(data, binary.fat_offset + segment.file_offset, segment.file_size)
    if (symbols := binary.symbol_command) is not None:
        require_within(data, binary.fat_offset + symbols.strings_offset, symbols.strings_size)
    architecture = supported_architecture(binary.header.cpu_type)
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
    assign_to_sections(_macho_starts(binary), sections)
    for entry in binary.data_in_code.entries if binary.data_in_code is not None else ():
        address = binary.imagebase + entry.offset
        for section in sections:
            if section.holds(address):
                section.switches.extend([(address, None), (address + entry.length, architecture)])
    if binary.header.file_type == MachO.Header.FILE_TYPE.OBJECT:
        _add_macho_references(binary, sections)
        return Program(sections, NO_IMAGE)
    return Program(sections, _macho_image(binary, architecture))


def _add_macho_references(binary: MachO.Binary, sections: list[Section]) -> None:
    by_address = {section.address: section for section in sections if section.code}
    for found in binary.sections:
        if (section := by_address.get(found.virtual_address)) is None or not found.size:
            continue
        for relocation in found.relocations:
            if (symbol := relocation.symbol) is None:
                continue
            is_import = symbol.raw_type & _DEBUGGING_AND_TYPE != _IN_A_SECTION
            # LIEF gives the relocation's place in the file.
            address = relocation.address - found.offset + section.address
            target = None if is_import else symbol.value
            reference = relocated(
                _kind(relocation.type), address, as_name(symbol.name), is_import, target
            )
            section.references.extend([reference] if reference else [])


def _macho_image(binary: MachO.Binary, architecture: Architecture) -> Image:
    """Name the stubs and slots, each of which has an entry in the table of indirect symbols."""
    command = binary.dynamic_symbol_command
    names = [as_name(symbol.name) for symbol in command.indirect_symbols] if command else []
    stubs: dict[int, str] = {}
    slots: dict[int, str] = {}
    own = []
    for section in binary.sections:
        own.append(range(section.virtual_address, section.virtual_address + section.size))
        if section.type == MachO.Section.TYPE.SYMBOL_STUBS and section.reserved2:
            stubs |= zip(own[-1][:: section.reserved2], names[section.reserved1 :], strict=False)
        elif section.type in _POINTERS:
            size = 8 if binary.header.is_64bit else 4
            slots |= zip(own[-1][::size], names[section.reserved1 :], strict=False)
    is_fixed = architecture.family == "X86" and binary.imagebase and not binary.is_pie
    slots = {address: name for address, name in slots.items() if name}
    return Image(own if is_fixed else (), slots, stubs)


def _choose_slice(slices: list[MachO.Binary], chosen: Architecture | None) -> MachO.Binary:
    """Pick the slice of a universal file for the chosen architecture, or else the first."""
    if chosen is None or len(slices) == 1:
        return slices[0]
    present = {
        supported_architecture(binary.header.cpu_type).name: binary for binary in reversed(slices)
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
        name = as_name(symbol.name)
        is_label = name.startswith(("L", "ltmp"))
        if symbol.raw_type & _DEBUGGING_AND_TYPE == _IN_A_SECTION and not is_label:
            yield Start(symbol.value, name=name)


_READERS: dict[str | None, Callable[[bytes, Preparation], Program]] = {
    "elf": read_elf,
    "pe": _read_pe,
    "coff": _read_coff,
    "macho": _read_macho,
}
