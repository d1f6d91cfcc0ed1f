"""From a listing's rows to functions: their bytes or printed text, and where branches go.

Where a listing shows its bytes, they are decoded and the tool's own text is ignored, so that every
tool gives the same documents. The text still gives the names.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tokenloom.domains.assembly.architectures import (
    ARCHITECTURES,
    Architecture,
    arm_and_thumb,
    chosen_architecture,
    find_architecture,
    looks_like_arm,
)
from tokenloom.domains.assembly.dialects import Dialect
from tokenloom.domains.assembly.functions import (
    NO_IMAGE,
    CodeBlock,
    Function,
    Image,
    Reference,
    without_data,
)
from tokenloom.domains.assembly.imports import MADE_UP_NAME, function_name, marked_import, relocated
from tokenloom.domains.assembly.layouts import ListedFunction, Row
from tokenloom.domains.assembly.statements import (
    Line,
    annotation,
    outline,
    read_statement,
    with_prefixes_joined,
    without_padding,
)
from tokenloom.domains.assembly.syntax import CALL, CONDITIONAL, PREFIX, TRANSFER
from tokenloom.domains.domain import Preparation
from tokenloom.errors import Message, Option

_DATA = re.compile(
    r"(?:\.(?:word|short|byte|long|quad|[dq]word|string)|d[bwdq]|D[BWDQ]|addr|undefined\d?|\?\?)"
    r'(?!\S)|ds +"'
)
_NO_ARCHITECTURE = re.compile(r"|binary|ihex|srec|elf(?:32|64)-(?:little|big|unknown|mips)")
_SAMPLES = 48
_LONGEST_RUN_OF_NOPS = 64

_TRANSFER = re.compile(TRANSFER.replace(" ", r"\s+") + r"\b", re.IGNORECASE)
_CALL = re.compile(rf"(?:{PREFIX} )*{CALL} ")
_CONDITIONAL = re.compile(rf"{CONDITIONAL} ")
_NUMBER = re.compile(r"0x[0-9a-f]{1,16}|[0-9]{1,19}")
_NAMED_AFTER_ADDRESS = re.compile(
    rf"(?!null){MADE_UP_NAME}(?P<address>[0-9A-Fa-f]{{1,16}})|switchD_.*"
)
_WITH_OFFSET = re.compile(r".*[-+](?:0x[0-9a-f]+|[0-9]+)")
_OBJECT_FILE = re.compile(r".*\.(?:o|obj|ko)\)?")
_OPAQUE = re.compile("mips|powerpc")
_WINDOWS = re.compile("pe|coff")
_RISCV_FAR_CALL = re.compile(r"auipc\s+(?:ra|t1),")
_UNNAMED_SLOT = re.compile(r"call[^<]*rip[^<]*$")

# Linkers put a program at a fixed address no lower than this. Code that can move is listed near 0.
_LOWEST_FIXED_ADDRESS = 0x400000
_LARGEST_IMAGE = 1 << 28
# An address in a comment or in a memory operand. A constant has `$` before it, or no brackets.
_SURE_ADDRESS = re.compile(
    r"(?:\# (?:0x)?|(?:ds:|\[|\+)0x|[\s,*]0x(?=[0-9a-f]+[(,])|%\w+,\s?0x)([0-9a-f]{6,16})\b(?!>)"
)


class Converted(NamedTuple):
    """The functions of a listing, ready to be prepared."""

    functions: list[Function]
    lacks_architecture: bool
    """Whether it shows bytes that could not be decoded, since their architecture is unknown."""
    caveat: str | None
    """Why it cannot be given all of the preparation."""


def convert(
    listed: Sequence[ListedFunction],
    dialect: Dialect,
    preparation: Preparation,
    *,
    uses_bytes: bool = True,
) -> Converted:
    """Convert the functions of one program or object file."""
    # A tool that cuts long instructions short would leave some functions in each syntax.
    is_cut = any(row.code.endswith((".", "+", "…")) for each in listed for row in each.rows)
    with_bytes = [
        uses_bytes and not is_cut and all(row.code and row.address is not None for row in each.rows)
        for each in listed
    ]
    shown = [each for each, has_bytes in zip(listed, with_bytes, strict=True) if has_bytes]
    stated = find_architecture(listed[0].file.file_format)
    architecture = stated or (
        _inferred_architecture(shown, dialect, preparation) if shown else None
    )
    is_x86 = not architecture or architecture.family == "X86"
    image = _image(listed) if preparation.mask_addresses and is_x86 else NO_IMAGE
    branches = _Branches(listed, dialect)
    functions = []
    for each, has_bytes in zip(listed, with_bytes, strict=True):
        if has_bytes and architecture:
            function = _from_bytes(each, dialect, architecture)
        else:
            function = _from_text(each, dialect, architecture)
        if preparation.labels or preparation.import_names:
            function = function._replace(
                references=branches.references(each, bool(function.blocks))
            )
        functions.append(function._replace(image=image))
    caveat = branches.caveat(preparation)
    return Converted(functions, bool(shown) and not architecture, caveat)


# A listing's printed text


def _from_text(
    function: ListedFunction, dialect: Dialect, architecture: Architecture | None
) -> Function:
    """Parse a function's instructions from the tool's own text, leaving out data."""
    placed = [
        (place if row.address is None else row.address, line)
        for place, row in enumerate(function.rows)
        if not _DATA.match(row.text) and (line := _printed_line(row.text, dialect)).text
    ]
    has_delay_slots = bool(architecture and architecture.has_delay_slots)
    lines = without_padding([line for _, line in placed], has_delay_slots)
    return Function(function.name, lines=lines, addresses=[address for address, _ in placed])


@lru_cache(maxsize=1 << 16)
def _printed_line(text: str, dialect: Dialect) -> Line:
    code = _without_comment(text, dialect)
    return read_statement(code, dialect.numbers) if code else Line("")


def _without_comment(text: str, dialect: Dialect) -> str:
    text = with_prefixes_joined(text)
    has_comment = dialect.comment_at(text) is not None
    return text[: dialect.comment_at(outline(text)) if has_comment else None].strip()


def _image(functions: Sequence[ListedFunction]) -> Image:
    """Find the memory that surely belongs to a program at a fixed address.

    A listing does not show the sections of data, but they reach as far as the code reads or writes.
    """
    start, end = functions[0].rows[0].address, functions[-1].rows[-1].address
    if start is None or end is None or start < _LOWEST_FIXED_ADDRESS:
        return NO_IMAGE
    printed = "\n".join(row.text for function in functions for row in function.rows)
    used = (int(address, 16) for address in _SURE_ADDRESS.findall(printed))
    end = max(end, *(address for address in used if address < start + _LARGEST_IMAGE), start)
    return Image([range(start, end + 1)])


# Where branches go


class _Branches:
    """Reads where the branches of a listing go, and notes what it fails to say."""

    def __init__(self, functions: Sequence[ListedFunction], dialect: Dialect) -> None:
        self.functions, self.dialect, self.file = functions, dialect, functions[0].file
        self.is_windows = bool(_WINDOWS.match(self.file.file_format))
        # On Windows the stubs are among the functions.
        firsts = [function.rows[0] for function in functions if self.is_windows]
        self.stubs = {
            row.address: marked_import(row.text) for row in firsts if row.text.startswith("jmp")
        }
        self.has_calls = self.has_names = self.has_imports = self.is_unlinked = False
        self.lacks_addresses = self.is_dynamic = self.has_unnamed_slots = False

    def references(self, function: ListedFunction, is_decoded: bool) -> list[Reference]:
        references = []
        for place, row in enumerate(function.rows):
            if _TRANSFER.match(row.text):
                reference = self._reference(function, place, is_decoded)
                references += [reference] if reference else []
            elif _RISCV_FAR_CALL.match(row.text):
                self.has_calls = True
                self.is_unlinked |= bool(_OBJECT_FILE.fullmatch(self.file.name))
        # They come last, and so overrule the printed target.
        for address, kind, symbol in function.relocations:
            start = function.rows[0].address if symbol == function.name else None
            is_import = symbol not in function.file.defined and function_name(symbol) == symbol
            target = function.labels.get(symbol, start)
            if address is not None and (target is not None or not symbol.startswith(".L")):
                reference = relocated(kind, address, symbol, is_import, target)
                references += [reference] if reference else []
        self.has_imports |= any(reference.name for reference in references)
        return references

    def _reference(
        self, function: ListedFunction, place: int, is_decoded: bool
    ) -> Reference | None:
        row = function.rows[place]
        address = place if row.address is None else row.address
        line = _printed_line(row.text, self.dialect)
        self.has_calls |= bool(
            _CALL.match(line.text) and (line.head or "[" in line.text or "(" in line.text)
        )
        self.is_dynamic |= "@" in row.text
        if marked := marked_import(row.text):
            return Reference(address, None, marked, is_slot=True)
        if not line.head:
            self.has_unnamed_slots |= bool(_UNNAMED_SLOT.match(row.text))
            return None
        if not _NUMBER.fullmatch(line.symbol):
            self.has_names = True
            self.lacks_addresses |= row.address is None
            return self._by_name(function, address, line)
        target = int(line.symbol, 16 if "x" in line.symbol else 10)
        name = annotation(_without_comment(row.text, self.dialect))
        self.has_names |= bool(name and not name.startswith("."))
        if stub := self.stubs.get(target):
            return Reference(address, None, stub)
        # On ARM, GNU objdump shows a relocation's symbol, and the value of an undefined one is 0.
        if name and not target and name != function.name and not _WITH_OFFSET.fullmatch(name):
            is_import = name not in function.file.defined and function_name(name)
            return Reference(address, None, name if is_import else None)
        if _is_unrelocated(function, place, line, target):
            self.is_unlinked = True
            return Reference(address)
        return None if is_decoded else Reference(address, target)

    def _by_name(self, function: ListedFunction, address: int, line: Line) -> Reference | None:
        """Follow a branch that shows a name. `None` leaves it to the instruction's bytes."""
        symbol = line.symbol
        name = function_name(symbol)
        if symbol in function.labels:
            return Reference(address, function.labels[symbol])
        if name == function.name:
            return Reference(address, function.rows[0].address)
        if made_up := _NAMED_AFTER_ADDRESS.fullmatch(symbol):
            return Reference(address, int(made_up["address"], 16)) if made_up["address"] else None
        if not self.dialect.prints_names or not name or _CONDITIONAL.match(line.text):
            return None
        return Reference(address, None, None if name in function.file.defined else name)

    def caveat(self, preparation: Preparation) -> str | None:
        if preparation.labels and self.lacks_addresses:
            return Message("it shows no addresses, which ", Option("labels", True), " needs")
        if not preparation.import_names or self.has_imports:
            return None
        needs = ("which ", Option("import_names", True), " needs")
        if self.is_unlinked and not any(function.relocations for function in self.functions):
            return Message(
                "it is of an object file, but lacks the relocations (objdump -r), ", *needs
            )
        # MIPS and PowerPC reach their imports in ways that no tool puts a name to.
        is_opaque = self.is_dynamic and _OPAQUE.search(self.file.file_format)
        is_linked_for_windows = self.is_windows and not _OBJECT_FILE.fullmatch(self.file.name)
        must_import = self.file.has_stubs or is_linked_for_windows or not self.has_names
        if is_opaque or self.has_unnamed_slots or (self.has_calls and must_import):
            return Message("it does not show the names of imported functions, ", *needs)
        return None


def _is_unrelocated(function: ListedFunction, place: int, line: Line, target: int) -> bool:
    """Say whether a branch holds only what an assembler leaves for the linker to fill in."""
    row = function.rows[place]
    if row.address is None:
        return False
    if target == row.address:
        return bool(_CALL.match(line.text) or _OBJECT_FILE.fullmatch(function.file.name))
    following = function.rows[place + 1] if place + 1 < len(function.rows) else Row(None, "", "")
    end = following.address or row.address + 5
    # On x86, `call` and then `pop` reads the program counter.
    is_long = 5 <= end - row.address <= 6 and not following.text.lower().startswith("pop")
    return (is_long and target == end) or row.address < target < min(end, row.address + 3)


# A listing's bytes


def _from_bytes(function: ListedFunction, dialect: Dialect, architecture: Architecture) -> Function:
    """Join a function's rows into code blocks, with a new block after data or a gap."""
    if architecture.family == "ARM":
        architecture = _arm_or_thumb(function, dialect, architecture)
    blocks: list[tuple[int, bytearray]] = []
    following, problem, has_data = None, None, False
    for place, row in enumerate(function.rows):
        if row.address is None or _DATA.match(row.text):
            following, has_data = None, True
            continue
        gap = -1 if following is None else row.address - following
        if gap > 0 and place in function.after_strays:
            stray = function.after_strays[place].strip()[:60]
            problem = f'it lacks the bytes at {following:#x}, where the listing has "{stray}"'
        # objdump leaves out runs of zeros, which on MIPS are nops.
        if architecture.has_delay_slots and 0 < gap <= _LONGEST_RUN_OF_NOPS:
            blocks[-1][1].extend(bytes(gap))
        elif gap:
            blocks.append((row.address, bytearray()))
        code = _bytes(row, dialect, architecture)
        blocks[-1][1].extend(code)
        following = row.address + len(code)
    joined = [CodeBlock(address, bytes(code), architecture) for address, code in blocks]
    if not has_data:
        joined = [piece for block in joined for piece in without_data(block)]
    return Function(function.name, joined, problem=problem)


def _bytes(row: Row, dialect: Dialect, architecture: Architecture) -> bytes:
    """Give a row's bytes in memory order."""
    try:
        words = row.code.split() if row.code[2:3].strip() and dialect.prints_words else ()
        if words and architecture.family != "X86" and not architecture.is_big_endian:
            return b"".join(bytes.fromhex(word)[::-1] for word in words)
        return bytes.fromhex(row.code)
    except ValueError:  # The row is cut off in the middle of a byte.
        return b""


def _inferred_architecture(
    functions: Sequence[ListedFunction], dialect: Dialect, preparation: Preparation
) -> Architecture | None:
    """Infer the architecture from a sample of the functions' bytes and printed text."""
    # A choice that was made for other files must not turn SPARC, say, into nonsense in ARM.
    is_open = _NO_ARCHITECTURE.fullmatch(functions[0].file.file_format)
    chosen = chosen_architecture(preparation.architecture) if is_open else None
    rows = [row for function in functions for row in function.rows]
    # A mixture of ARM and Thumb agrees with neither, but each function is in one of them.
    return _best_fit(rows, dialect, tuple(ARCHITECTURES.values()), chosen) or _best_fit(
        functions[0].rows, dialect, arm_and_thumb(ARCHITECTURES["arm"]), None
    )


def _best_fit(
    rows: Sequence[Row],
    dialect: Dialect,
    candidates: Sequence[Architecture],
    chosen: Architecture | None,
) -> Architecture | None:
    from tokenloom.domains.assembly.disassemble import infer_architecture  # Loads capstone.

    samples = list(_instructions(rows[:: len(rows) // _SAMPLES + 1]))
    if not samples:
        return chosen
    pieces = {each: [_bytes(row, dialect, each) for row in samples] for each in candidates}
    return infer_architecture([row.text for row in samples], pieces, chosen)


def _instructions(rows: Sequence[Row]) -> Iterator[Row]:
    return (row for row in rows if not _DATA.match(row.text))


def _arm_or_thumb(
    function: ListedFunction, dialect: Dialect, architecture: Architecture
) -> Architecture:
    """Tell whether a function is ARM or Thumb, since one file can hold both.

    Only Thumb has instructions, or printed groups, of two bytes.
    """
    arm, thumb = arm_and_thumb(architecture)
    rows = list(_instructions(function.rows))
    if any(len(row.code) in (4, 5, 9) for row in rows):
        return thumb
    if looks_like_arm(b"".join(_bytes(row, dialect, arm) for row in rows), arm):
        return arm
    return _best_fit(rows, dialect, (arm, thumb), None) or arm
