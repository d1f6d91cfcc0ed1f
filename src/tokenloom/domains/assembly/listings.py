"""A listing to functions. Where bytes are shown they are decoded, and the tool's text ignored."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import PurePath

from tokenloom.domains.assembly.architectures import (
    ARCHITECTURES,
    ARM,
    THUMB,
    Architecture,
    chosen_architecture,
    find_architecture,
)
from tokenloom.domains.assembly.canonical import as_text, without_padding
from tokenloom.domains.assembly.functions import Function, Reading, Run, contents, decode_functions
from tokenloom.domains.assembly.inference import Sample, infer
from tokenloom.domains.assembly.layouts import (
    Layout,
    Listed,
    Row,
    layout_of,
    parse_listing,
    plain_text,
)
from tokenloom.domains.assembly.recognising import recognises
from tokenloom.domains.assembly.sources import written_functions
from tokenloom.domains.assembly.statements import (
    Line,
    read_statement,
    without_annotation,
    without_comment,
)
from tokenloom.domains.assembly.words import NEXT
from tokenloom.domains.domain import Contents, Preparation, Skipped
from tokenloom.errors import TokenloomError

PRINTED_TEXT_NOTE = (
    "Some listings do not show their bytes, so their instructions keep the tool's own syntax. "
    "Binaries and listings with bytes are spelled differently: do not mix the two."
)

_DATA = re.compile(
    r"(?:\.(?:word|short|byte|long|quad|[dq]word|string)|d[bwdq]|addr|undefined\d?|\?\?)(?!\S)"
    r'|ds +"'
)
_NO_ARCHITECTURE = re.compile(r"|binary|ihex|srec|elf(?:32|64)-(?:little|big|unknown)")
_SAMPLES = 48


def read_listing(file: str, text: str, preparation: Preparation) -> Contents:
    """The functions in a disassembler's listing or a compiler's output."""
    text = plain_text(text)
    notes: tuple[str, ...]
    if layout := layout_of(text):
        readings, has_bytes = _disassembled(file, text, layout, preparation)
        notes = () if has_bytes else (PRINTED_TEXT_NOTE,)
    elif NEXT in text:
        readings, notes = _undertale_rows(file, text, preparation), ()
    else:
        functions = written_functions(text, preparation.special_tokens)
        readings = [_reading(name or PurePath(file).stem, lines) for name, lines in functions]
        notes = (PRINTED_TEXT_NOTE,)
    if not readings:
        return Contents([], [Skipped(file, "it holds no instructions")])
    return contents(file, readings, preparation)._replace(notes=notes)


def _disassembled(
    file: str, text: str, layout: Layout, preparation: Preparation
) -> tuple[list[Reading], bool]:
    """The functions, and whether they all show their bytes."""
    functions, data_sections, above, below = parse_listing(text, layout)
    decoded = decode_listed(functions, layout, preparation)
    if decoded is None:
        raise TokenloomError(
            f"{file} names no architecture that can be decoded, and its bytes do not tell. "
            f"Choose one with --architecture: {', '.join(ARCHITECTURES)}. For any other, make the "
            "listing without its bytes, as objdump --no-show-raw-insn does."
        )
    readings = [
        decoded.get(index) or _reading(function.name, printed_lines(function))
        for index, function in enumerate(functions)
    ]
    readings += [Reading(name, "", "it is a section of data") for name in data_sections]
    before, bytes_before = _another_listing(file, above, preparation)
    after, bytes_after = _another_listing(file, below, preparation)
    has_bytes = bytes_before and bytes_after and len(decoded) == len(functions)
    return before + readings + after, has_bytes


def _another_listing(file: str, rest: str, preparation: Preparation) -> tuple[list[Reading], bool]:
    """Listings of two tools may have been joined into one file."""
    layout = layout_of(rest)
    if layout and recognises(rest):
        return _disassembled(file, rest, layout, preparation)
    return [], True


def _undertale_rows(file: str, text: str, preparation: Preparation) -> list[Reading]:
    return [
        _reading(f"{PurePath(file).stem}:{number}", lines)
        for number, row in enumerate(text.split("\n"), start=1)
        for _, lines in written_functions(row, preparation.special_tokens)
    ]


def _reading(name: str, lines: Sequence[Line]) -> Reading:
    for text, problem in lines:
        if problem:
            return Reading(name, "", unreadable(text, problem))
    return Reading(name, without_padding(as_text(line.text for line in lines)))


def unreadable(line: str, problem: str) -> str:
    return f'"{line.strip()[:60]}" is no instruction: {problem}'


def printed_lines(function: Listed) -> list[Line]:
    """A function's instructions as the tool prints them."""
    lines = (_printed_line(row.text) for row in function.rows if not _DATA.match(row.text))
    return [line for line in lines if line.text]


@lru_cache(maxsize=1 << 16)
def _printed_line(text: str) -> Line:
    # The annotation goes first here, since a name such as <MD5> would pass for a placeholder.
    return read_statement(without_annotation(without_comment(text)))


def decode_listed(
    functions: Sequence[Listed], layout: Layout, preparation: Preparation
) -> dict[int, Reading] | None:
    """The functions that show their bytes, by index. None if the architecture is unknown."""
    chosen = chosen_architecture(preparation.architecture)
    # A tool that cuts long instructions short would leave some functions in each spelling.
    if any(row.code.endswith((".", "+", "…")) for listed in functions for row in listed.rows):
        return {}
    with_bytes = {
        index: function
        for index, function in enumerate(functions)
        if all(row.code and row.address is not None for row in function.rows)
    }
    architectures = {}
    for file_format in {function.file_format for function in with_bytes.values()}:
        own = [listed for listed in with_bytes.values() if listed.file_format == file_format]
        # A choice that was made for other files must not turn MIPS, say, into nonsense in ARM.
        fallback = chosen if _NO_ARCHITECTURE.fullmatch(file_format or "") else None
        architecture = find_architecture(file_format or "") or _inferred(own, layout, fallback)
        if not architecture:
            return None
        architectures[file_format] = architecture
    code = [
        Function(function.name, _runs(function, layout, architectures[function.file_format]))
        for function in with_bytes.values()
    ]
    return dict(zip(with_bytes, decode_functions(code) if code else (), strict=True))


def _inferred(
    functions: Sequence[Listed], layout: Layout, chosen: Architecture | None
) -> Architecture | None:
    samples = _samples([row for function in functions for row in function.rows], layout)
    if not samples:
        return chosen
    found = infer(samples, ARCHITECTURES.values(), chosen)
    # A mixture of ARM and Thumb agrees with neither, but each function is in one of them.
    return found or infer(_samples(functions[0].rows, layout) or samples, (ARM, THUMB), None)


def _samples(rows: Sequence[Row], layout: Layout) -> list[Sample]:
    spread = islice(rows, 0, None, len(rows) // _SAMPLES + 1)
    return [(_bytes(row, layout), row.text) for row in spread if not _DATA.match(row.text)]


def _bytes(row: Row, layout: Layout) -> bytes:
    if layout.prints_words and row.code[2:3].strip():
        return b"".join(bytes.fromhex(word)[::-1] for word in row.code.split())
    return bytes.fromhex(row.code)


def _runs(function: Listed, layout: Layout, architecture: Architecture) -> list[Run]:
    if architecture in (ARM, THUMB):
        architecture = _arm_or_thumb(function, layout)
    runs: list[tuple[int, bytearray]] = []
    following = None
    for row in function.rows:
        if row.address is None or _DATA.match(row.text):
            continue
        if row.address != following:
            runs.append((row.address, bytearray()))
        code = _bytes(row, layout)
        runs[-1][1].extend(code)
        following = row.address + len(code)
    return [Run(address, bytes(code), architecture) for address, code in runs]


def _arm_or_thumb(function: Listed, layout: Layout) -> Architecture:
    """One file holds both, and only Thumb has instructions, or groups, of two bytes."""
    rows = [row for row in function.rows if not _DATA.match(row.text)]
    if any(len(row.code) in (4, 5, 9) for row in rows):
        return THUMB
    # Nearly all ARM instructions have the condition "always" in their top four bits.
    always = sum(_bytes(row, layout)[-1] >> 4 == 0xE for row in rows)
    if 2 * always > len(rows):
        return ARM
    return (infer(_samples(rows, layout), (ARM, THUMB), None) if rows else None) or ARM
