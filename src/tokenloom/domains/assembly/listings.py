"""A listing to functions. Where bytes are shown they are decoded, and the tool's text ignored."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import PurePath

import polars as pl

from tokenloom.domains.assembly.architectures import (
    ARCHITECTURES,
    ARM,
    THUMB,
    Architecture,
    chosen_architecture,
    find_architecture,
    looks_like_arm,
)
from tokenloom.domains.assembly.dialects import (
    Layout,
    ListedFunction,
    ListingRow,
    is_instruction,
    layout_of,
    parse_listing,
    plain_text,
    recognises,
    source_functions,
)
from tokenloom.domains.assembly.functions import CodeBlock, Function, FunctionText, as_documents
from tokenloom.domains.assembly.syntax import (
    NEXT,
    Line,
    as_text,
    masked,
    read_statement,
    without_annotation,
    without_comment,
    without_padding,
)
from tokenloom.domains.domain import Contents, Preparation, Prepared, Skipped
from tokenloom.errors import Option, TokenloomError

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
        functions = source_functions(text, preparation.special_tokens)
        readings = [_reading(name or PurePath(file).stem, lines) for name, lines in functions]
        notes = (PRINTED_TEXT_NOTE,)
    if not readings:
        return Contents([], [Skipped(file, "it holds no instructions")])
    return as_documents(file, readings, preparation)._replace(notes=notes)


def _disassembled(
    file: str, text: str, layout: Layout, preparation: Preparation
) -> tuple[list[FunctionText], bool]:
    """The functions, and whether they all show their bytes."""
    functions, data_sections, above, below = parse_listing(text, layout)
    decoded = decode_listed(functions, layout, preparation)
    if decoded is None:
        raise TokenloomError(
            "names no architecture that can be decoded, and its bytes do not tell. "
            "Choose one with ",
            Option("architecture"),
            f" from {', '.join(ARCHITECTURES)}. For any other, make the listing without its bytes, "
            "as objdump --no-show-raw-insn does.",
            place=file,
        )
    readings = [
        decoded.get(index) or _reading(function.name, printed_lines(function))
        for index, function in enumerate(functions)
    ]
    readings += [FunctionText(name, "", "it is a section of data") for name in data_sections]
    before, bytes_before = _another_listing(file, above, preparation)
    after, bytes_after = _another_listing(file, below, preparation)
    has_bytes = bytes_before and bytes_after and len(decoded) == len(functions)
    return before + readings + after, has_bytes


def _another_listing(
    file: str, rest: str, preparation: Preparation
) -> tuple[list[FunctionText], bool]:
    """Listings of two tools may have been joined into one file."""
    layout = layout_of(rest)
    if layout and recognises(rest):
        return _disassembled(file, rest, layout, preparation)
    return [], True


def _undertale_rows(file: str, text: str, preparation: Preparation) -> list[FunctionText]:
    return [
        _reading(f"{PurePath(file).stem}:{number}", lines)
        for number, row in enumerate(text.split("\n"), start=1)
        for _, lines in source_functions(row, preparation.special_tokens)
    ]


def _reading(name: str, lines: Sequence[Line]) -> FunctionText:
    for text, problem in lines:
        if problem:
            return FunctionText(name, "", unreadable(text, problem))
    return FunctionText(name, without_padding(as_text(line.text for line in lines)))


def unreadable(line: str, problem: str) -> str:
    return f'"{line.strip()[:60]}" is no instruction: {problem}'


def printed_lines(function: ListedFunction) -> list[Line]:
    """A function's instructions as the tool prints them."""
    lines = (_printed_line(row.text) for row in function.rows if not _DATA.match(row.text))
    return [line for line in lines if line.text]


@lru_cache(maxsize=1 << 16)
def _printed_line(text: str) -> Line:
    # The annotation goes first here, since a name such as <MD5> would pass for a placeholder.
    return read_statement(without_annotation(without_comment(text)))


def decode_listed(
    functions: Sequence[ListedFunction], layout: Layout, preparation: Preparation
) -> dict[int, FunctionText] | None:
    """The functions that show their bytes, by index. None if the architecture is unknown."""
    # Imported here, so that typed text and listings without bytes do not wait for capstone.
    from tokenloom.domains.assembly.disassemble import decode_functions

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
    functions: Sequence[ListedFunction], layout: Layout, chosen: Architecture | None
) -> Architecture | None:
    from tokenloom.domains.assembly.disassemble import infer_architecture

    samples = _samples([row for function in functions for row in function.rows], layout)
    if not samples:
        return chosen
    found = infer_architecture(samples, ARCHITECTURES.values(), chosen)
    # A mixture of ARM and Thumb agrees with neither, but each function is in one of them.
    return found or infer_architecture(
        _samples(functions[0].rows, layout) or samples, (ARM, THUMB), None
    )


def _samples(rows: Sequence[ListingRow], layout: Layout) -> list[tuple[bytes, str]]:
    spread = islice(rows, 0, None, len(rows) // _SAMPLES + 1)
    return [(_bytes(row, layout), row.text) for row in spread if not _DATA.match(row.text)]


def _bytes(row: ListingRow, layout: Layout) -> bytes:
    if layout.prints_words and row.code[2:3].strip():
        return b"".join(bytes.fromhex(word)[::-1] for word in row.code.split())
    return bytes.fromhex(row.code)


def _runs(function: ListedFunction, layout: Layout, architecture: Architecture) -> list[CodeBlock]:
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
    return [CodeBlock(address, bytes(code), architecture) for address, code in runs]


def _arm_or_thumb(function: ListedFunction, layout: Layout) -> Architecture:
    """One file holds both, and only Thumb has instructions, or groups, of two bytes."""
    from tokenloom.domains.assembly.disassemble import infer_architecture

    rows = [row for row in function.rows if not _DATA.match(row.text)]
    if any(len(row.code) in (4, 5, 9) for row in rows):
        return THUMB
    if looks_like_arm([_bytes(row, layout)[-1] for row in rows]):
        return ARM
    return (infer_architecture(_samples(rows, layout), (ARM, THUMB), None) if rows else None) or ARM


_MOST_READINGS = 8
_SIGNS_OF_OTHER_TOOLS = (",", "\t", "\r", "0x", ";")
_WORD = r"(?:[a-z_.%][a-z0-9_.]*|-?[1-9][0-9]*|0|[-+*\[\](){}!$]|ADDR)"
_LINE = rf"[a-z][a-z0-9.]*(?: {_WORD})*\n"
_STARTS_CANONICAL = rf"\A(?:(?:{_LINE}){{8}}|(?:{_LINE})*\z)"


def prepare(text: str, preparation: Preparation) -> Prepared:
    r"""Instructions in any spelling, or a pasted listing, as canonical text.

    >>> prepare("MOV EAX, 0x10 ; sixteen\nadd eax,", Preparation())
    Prepared(text='mov eax 16\nadd eax,\n', unread={1: 'an operand is missing'})
    """
    # With the noise round it gone, an odd line can read in another way, so read until settled.
    for _ in range(_MOST_READINGS):
        prepared = _prepare_once(text, preparation)
        if prepared.text == text:
            break
        text = prepared.text
    return prepared


def _prepare_once(text: str, preparation: Preparation) -> Prepared:
    lines = _read_lines(text, preparation)
    read = as_text(line.text for line in lines if not line.problem)
    if preparation.mask_addresses:
        read = masked(pl.Series([read]), preparation.special_tokens).item()
    instructions = iter(read.split("\n"))
    return Prepared(
        as_text(line.text if line.problem else next(instructions) for line in lines),
        {number: line.problem for number, line in enumerate(lines) if line.problem},
    )


def prepare_documents(texts: pl.Series, preparation: Preparation) -> pl.DataFrame:
    """Most cells need only their line breaks changed. The others are read as typed text is."""
    cells = texts.fill_null("")
    are_rows = cells.str.contains(NEXT, literal=True)
    prepared = cells.str.replace_all(NEXT, "\n", literal=True) if are_rows.any() else cells.clone()
    unended = (~prepared.str.ends_with("\n") & (prepared != "")).arg_true()
    prepared.scatter(unended, prepared.gather(unended) + "\n")
    # Undertale's rows keep their spelling, so that its own tokenizers give their own ids.
    are_ready = are_rows | prepared.str.contains(_STARTS_CANONICAL)
    # One search for each sign is many times quicker than one search for them all.
    for sign in _SIGNS_OF_OTHER_TOOLS:
        are_ready &= ~cells.str.contains(sign, literal=True)
    raw = (~are_ready).arg_true()
    problems = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if len(raw):
        read, why = zip(*(_document(cell, preparation) for cell in cells.gather(raw)), strict=True)
        prepared.scatter(raw, pl.Series(read, dtype=pl.String))
        problems.scatter(raw, pl.Series(why, dtype=pl.String))
    if preparation.mask_addresses:
        prepared = masked(prepared, preparation.special_tokens)
    return pl.DataFrame({"text": prepared, "problem": problems})


def _document(text: str, preparation: Preparation) -> tuple[str | None, str | None]:
    lines = _read_lines(text, preparation)
    for line in lines:
        if line.problem:
            return None, unreadable(line.text, line.problem)
    return as_text(line.text for line in lines), None


def _read_lines(text: str, preparation: Preparation) -> list[Line]:
    text = plain_text(text)
    if layout := layout_of(text):
        return _read_pasted(text, layout, preparation)
    functions = source_functions(text, preparation.special_tokens)
    # Bare instructions are no function, so a nop at their end is meant.
    return [line for name, lines in functions for line in (_trimmed(lines) if name else lines)]


def _read_pasted(text: str, layout: Layout, preparation: Preparation) -> list[Line]:
    functions, _, above, below = parse_listing(text, layout)
    decoded = decode_listed(functions, layout, preparation) or {}
    lines: list[Line] = []
    for index, function in enumerate(functions):
        reading = decoded.get(index)
        if reading and not reading.problem:
            lines += map(Line, reading.text.splitlines())
        else:
            lines += _trimmed(printed_lines(function))
    # People type above and below what they pasted.
    return _typed(above, preparation) + lines + _typed(below, preparation)


def _typed(text: str, preparation: Preparation) -> list[Line]:
    functions = source_functions(text, preparation.special_tokens)
    return [line for _, lines in functions for line in lines if is_instruction(line)]


def _trimmed(lines: list[Line]) -> list[Line]:
    return lines[: without_padding(as_text(line.text for line in lines)).count("\n")]
