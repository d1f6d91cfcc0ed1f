"""Finding the code, the function starts and the imports in an ELF file, with LIEF."""

import re
import struct
from collections.abc import Iterator
from io import BytesIO

from lief import ELF

from tokenloom.domains.assembly.architectures import ARCHITECTURES, Architecture, arm_and_thumb
from tokenloom.domains.assembly.functions import (
    NO_IMAGE,
    STUB_SECTION,
    CodeBlock,
    Image,
    Reference,
    Section,
    Start,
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

# No table of a stripped file describes the few instructions in the start-up sections.
_START_UP_SECTIONS = (".init", ".fini")
_MAPPING_SYMBOL = re.compile(r"\$([adtx])(?:\..*|rv.*)?")
_SLOT_RELOCATION = re.compile("JU?MP_SLOT|GLOB_DAT")
# Below this, an address in firmware cannot be told from a constant.
_LOWEST_ADDRESS = 0x10000

# The flags in a file's header.
_LITTLE_ENDIAN_ARM_CODE = 0x800000
_MICROMIPS, _MIPS_N32, _MIPS_RELEASE_6 = 0x2000000, 0x20, 0x90000000

_POINTER_FORMATS = {0x2: "H", 0x3: "I", 0x4: "Q", 0xA: "h", 0xB: "i", 0xC: "q"}
_RELATIVE = 0x10


def read_elf(data: bytes, preparation: Preparation) -> Program:
    """Read an ELF file's code sections, with starts from its symbol and unwind tables."""
    config = ELF.ParserConfig()
    config.parse_notes = config.parse_overlay = config.parse_symbol_versions = False
    binary = ELF.parse(data, config)
    if binary is None:
        raise TokenloomError("it is damaged")
    header = binary.header
    architecture = _architecture(header)
    if header.section_header_offset:
        require_within(
            data,
            header.section_header_offset,
            header.numberof_sections * header.section_header_size,
        )
    for segment in binary.segments:
        if segment.type == ELF.Segment.TYPE.LOAD:
            require_within(data, segment.file_offset, segment.physical_size)
    code = {
        index: Section(
            as_name(section.name),
            section.virtual_address,
            bytes_at(data, section.offset, section.size),
            architecture,
        )
        for index, section in enumerate(binary.sections)
        if section.has(ELF.Section.FLAGS.EXECINSTR) and section.type == ELF.Section.TYPE.PROGBITS
    }
    numbered = {
        index: each for index, each in code.items() if not STUB_SECTION.fullmatch(each.name)
    }
    sections = list(numbered.values()) if binary.sections else _segments(binary, data, architecture)
    is_object = header.file_type == ELF.Header.FILE_TYPE.REL
    # LIEF does not know the layout of MIPS64's relocations.
    is_mips64 = architecture.name.startswith("mips64")
    is_opaque = architecture.family in ("MIPS", "PPC") and (is_mips64 or not is_object)
    if (
        preparation.import_names
        and is_opaque
        and any(each.name and not each.shndx for each in binary.symbols)
    ):
        raise TokenloomError(
            Option("import_names", True),
            f" cannot follow the calls in this kind of {architecture.name} file. "
            "Leave the option out",
        )
    starts = _add_symbols(binary, data, numbered, architecture)
    if is_object:
        image = NO_IMAGE
        if preparation.labels or preparation.import_names:
            _add_references(binary, numbered, knows_kinds=not is_mips64)
    else:
        assign_to_sections(starts + list(_unwind_starts(binary, data)), sections)
        stubs = [each for index, each in code.items() if index not in numbered]
        image = _image(binary, stubs if binary.sections else sections, architecture, preparation)
    kept = [each for each in sections if each.starts or each.name not in _START_UP_SECTIONS]
    return Program(kept, image)


def _architecture(header: ELF.Header) -> Architecture:
    is_big = header.identity_data == ELF.Header.ELF_DATA.MSB
    is_wide = header.identity_class == ELF.Header.CLASS.ELF64
    flags = header.processor_flag
    match header.machine_type:
        case ELF.ARCH.MIPS if flags & _MICROMIPS or flags >= _MIPS_RELEASE_6:
            raise TokenloomError("it is in microMIPS or MIPS release 6, which are not read")
        case ELF.ARCH.MIPS:
            return ARCHITECTURES[
                "mips" + "64" * bool(is_wide or flags & _MIPS_N32) + "el" * (not is_big)
            ]
        case ELF.ARCH.PPC if not is_big:
            raise TokenloomError("it is 32-bit little-endian PowerPC, which is not read")
        case ELF.ARCH.PPC64 if not is_big:
            return ARCHITECTURES["ppc64le"]
        case ELF.ARCH.ARM if is_big and not flags & _LITTLE_ENDIAN_ARM_CODE:
            return ARCHITECTURES["armeb"]
        case ELF.ARCH.RISCV if not is_wide:
            return ARCHITECTURES["riscv32"]
    return supported_architecture(header.machine_type)


def _segments(binary: ELF.Binary, data: bytes, architecture: Architecture) -> list[Section]:
    """Use the executable segments as sections, since firmware often has no section table."""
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


# Symbols and relocations


def _add_symbols(
    binary: ELF.Binary, data: bytes, numbered: dict[int, Section], architecture: Architecture
) -> list[Start]:
    """Add each symbol to its section of code, and give the functions that name no such section."""
    arm, thumb = arm_and_thumb(architecture)
    # On big-endian PowerPC64, a function's symbol is at a descriptor that holds its address.
    descriptors = binary.get_section(".opd") if architecture.name == "ppc64" else None
    others: list[Start] = []
    for symbol in binary.symbols:
        section, value, name = numbered.get(symbol.shndx), symbol.value, as_name(symbol.name)
        # Assemblers give a function no type unless they are told to.
        is_untyped = (
            symbol.type == ELF.Symbol.TYPE.NOTYPE and symbol.binding != ELF.Symbol.BINDING.LOCAL
        )
        if symbol.shndx and (symbol.type == ELF.Symbol.TYPE.FUNC or (section and is_untyped)):
            if architecture == arm:
                start = Start(value & ~1, symbol.size, name, thumb if value & 1 else arm)
            elif (
                descriptors
                and 0 <= (place := value - descriptors.virtual_address) < descriptors.size
            ):
                start = Start(
                    int.from_bytes(bytes_at(data, descriptors.offset + place, 8)), name=name
                )
            else:
                start = Start(value, symbol.size, name)
            # In an object file every section starts at zero.
            (section.starts if section else others).append(start)
        elif section and (mapping := _MAPPING_SYMBOL.fullmatch(name)):
            kinds = {"a": arm, "t": thumb, "x": architecture, "d": None}
            section.switches.append((value, kinds[mapping[1]]))
    return others


def _add_references(binary: ELF.Binary, numbered: dict[int, Section], *, knows_kinds: bool) -> None:
    """Add an object file's relocations to its sections of code."""
    indexes = {
        section.offset: index
        for index, section in enumerate(binary.sections)
        if index in numbered and section.size
    }
    for relocation in binary.object_relocations:
        holder, symbol = relocation.section, relocation.symbol
        if not (holder and holder.size and holder.offset in indexes):
            continue
        index = indexes[holder.offset]
        if not (symbol and knows_kinds):
            numbered[index].references.extend(
                [] if knows_kinds else [Reference(relocation.address)]
            )
            continue
        is_here = symbol.shndx == index and symbol.type != ELF.Symbol.TYPE.SECTION
        # On ARM, an odd address marks Thumb code.
        target = symbol.value & ~(numbered[index].architecture.family == "ARM") if is_here else None
        kind, name = getattr(relocation.type, "name", ""), as_name(symbol.name)
        if reference := relocated(
            kind, relocation.address, name, bool(name) and not symbol.shndx, target
        ):
            numbered[index].references.append(reference)


def _image(
    binary: ELF.Binary, stubs: list[Section], architecture: Architecture, preparation: Preparation
) -> Image:
    """Describe a linked program: its own memory if that is at a fixed address, and its imports."""
    own = []
    if binary.header.file_type == ELF.Header.FILE_TYPE.EXEC and architecture.family == "X86":
        loaded = [each for each in binary.sections if each.has(ELF.Section.FLAGS.ALLOC)]
        spans = [(each.virtual_address, each.size) for each in loaded] or [
            (each.virtual_address, each.virtual_size) for each in binary.segments
        ]
        # The address just past an array is the bound of a loop over it.
        own = [range(start, start + size + 1) for start, size in spans if start >= _LOWEST_ADDRESS]
    if not preparation.import_names:
        return Image(own)
    slots = {
        relocation.address: as_name(relocation.symbol.name)
        for relocation in (*binary.pltgot_relocations, *binary.dynamic_relocations)
        if relocation.symbol and relocation.symbol.name and _is_slot(relocation)
    }
    got = binary.get(ELF.DynamicEntry.TAG.PLTGOT)
    code = [CodeBlock(section.address, section.code, architecture) for section in stubs]
    return Image(own, slots, stub_code=code, got=got.value if got else 0)


def _is_slot(relocation: ELF.Relocation) -> bool:
    kind = getattr(relocation.type, "name", "")
    # RISC-V has no kind of its own for the GOT.
    return bool(_SLOT_RELOCATION.search(kind)) or kind in ("RISCV_64", "RISCV_32")


# Unwind tables


def _unwind_starts(binary: ELF.Binary, data: bytes) -> Iterator[Start]:
    """Yield the function starts in an ELF file's unwind tables.

    The unwind tables outlive stripping, and give the extent of nearly every function. We read them
    ourselves because LIEF reads them only through an index that static programs lack, and loses the
    entries of constructors, while pyelftools is 100 times slower.
    """
    pointer_size = 8 if binary.header.identity_class == ELF.Header.CLASS.ELF64 else 4
    order = ">" if binary.header.identity_data == ELF.Header.ELF_DATA.MSB else "<"
    for section in binary.sections:
        if section.name == ".eh_frame" and section.type != ELF.Section.TYPE.NOBITS:
            table = bytes_at(data, section.offset, section.size)
            ranges = eh_frame_ranges(table, section.virtual_address, pointer_size, order)
            yield from (Start(address, size) for address, size in ranges if size > 0)
        elif section.type == ELF.Section.TYPE.ARM_EXIDX:
            table = bytes_at(data, section.offset, section.size)
            yield from map(Start, exidx_starts(table, section.virtual_address, order))
    if not binary.sections:
        yield from (Start(found.address, found.size) for found in binary.functions if found.size)


def eh_frame_ranges(
    table: bytes, address: int, pointer_size: int, order: str = "<"
) -> Iterator[tuple[int, int]]:
    """Yield the start and size of each function in `.eh_frame`, as far as it can be read."""
    formats = {0: "Q" if pointer_size == 8 else "I", **_POINTER_FORMATS}
    encodings: dict[int, int] = {}
    position = 0
    try:
        while position + 8 <= len(table):
            length, distance_to_header = struct.unpack_from(order + "II", table, position)
            body, end = position + 8, position + 4 + length
            if length and not distance_to_header:
                encodings[position] = _pointer_encoding(table[body:end], formats)
            elif length:
                encoding = encodings[position + 4 - distance_to_header]
                layout = formats[encoding & 0xF]
                start, size = struct.unpack_from(order + 2 * layout, table, body)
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


def exidx_starts(table: bytes, address: int, order: str = "<") -> Iterator[int]:
    """Yield the starts in `.ARM.exidx`, each stored as a signed 31-bit distance from its entry."""
    for offset in range(0, len(table) - 7, 8):
        distance = struct.unpack_from(order + "I", table, offset)[0] & 0x7FFFFFFF
        yield (address + offset + distance - (distance >> 30 << 31)) & ~1
