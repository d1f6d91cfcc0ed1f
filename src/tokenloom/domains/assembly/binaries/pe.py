"""PE: functions come from the exception table, the exports and any COFF symbols."""

from collections.abc import Iterator

from lief import PE

from tokenloom.domains.assembly.architectures import ARM, Architecture
from tokenloom.domains.assembly.binaries.sections import (
    Section,
    Start,
    as_name,
    bytes_at,
    place,
    supported,
)
from tokenloom.errors import TokenloomError

_LONGEST_CHAIN = 32
_IL_ONLY = 1


def code_sections(data: bytes, _: Architecture | None) -> list[Section]:
    config = PE.ParserConfig()
    config.parse_exceptions = True
    config.parse_imports = config.parse_reloc = config.parse_rsrc = config.parse_signature = False
    binary = PE.parse(data, config)
    if binary is None:
        raise TokenloomError("it is damaged, or a DOS program")
    if _is_bytecode(binary):
        raise TokenloomError("it holds .NET bytecode, not machine code")
    architecture = supported(binary.header.machine)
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
    starts = [*_unwind_starts(binary), *_named_starts(binary), Start(binary.entrypoint)]
    if architecture == ARM:
        starts = [start._replace(address=start.address & ~1) for start in starts]
    place(starts, sections)
    return sections


def _is_bytecode(binary: PE.Binary) -> bool:
    runtime = binary.data_directory(PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER)
    if runtime is None or not runtime.rva:
        return False
    flags = bytes(binary.get_content_from_virtual_address(runtime.rva + 16, 1))
    return any(flag & _IL_ONLY for flag in flags)


def _unwind_starts(binary: PE.Binary) -> Iterator[Start]:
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


def _named_starts(binary: PE.Binary) -> Iterator[Start]:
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
