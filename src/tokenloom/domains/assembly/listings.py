"""Converting assembly text to the canonical form: listing files, typed text and table cells.

`dialects` parses the text. Where a listing shows its bytes, they are decoded and the tool's own
text is ignored, so that every tool gives the same documents.
"""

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
from tokenloom.domains.domain import FileContents, Preparation, Prepared, Skipped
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
_MOST_PASSES = 8

# For telling which cells of a table are canonical already.
_SIGNS_OF_OTHER_TOOLS = (",", "\t", "\r", "0x", ";")
_WORD = r"(?:[a-z_.%][a-z0-9_.]*|-?[1-9][0-9]*|0|[-+*\[\](){}!$]|ADDR)"
_LINE = rf"[a-z][a-z0-9.]*(?: {_WORD})*\n"
_STARTS_CANONICAL = rf"\A(?:(?:{_LINE}){{8}}|(?:{_LINE})*\z)"


# Listing files


def read_listing(file: str, text: str, preparation: Preparation) -> FileContents:
    """Read the functions in a disassembler's listing or a compiler's output."""
    text = plain_text(text)
    notes: tuple[str, ...]
    if layout := layout_of(text):
        texts, has_bytes = _read_disassembly(file, text, layout, preparation)
        notes = () if has_bytes else (PRINTED_TEXT_NOTE,)
    elif NEXT in text:
        texts, notes = _undertale_rows(file, text, preparation), ()
    else:
        functions = source_functions(text, preparation.special_tokens)
        texts = [_function_text(name or PurePath(file).stem, lines) for name, lines in functions]
        notes = (PRINTED_TEXT_NOTE,)
    if not texts:
        return FileContents([], [Skipped(file, "it holds no instructions")])
    return as_documents(file, texts, preparation)._replace(notes=notes)


def _read_disassembly(
    file: str, text: str, layout: Layout, preparation: Preparation
) -> tuple[list[FunctionText], bool]:
    """Read the functions of a disassembler's listing, and say whether all show their bytes."""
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
    texts = [
        decoded.get(index) or _function_text(function.name, printed_lines(function))
        for index, function in enumerate(functions)
    ]
    texts += [FunctionText(name, "", "it is a section of data") for name in data_sections]
    before, bytes_before = _another_listing(file, above, preparation)
    after, bytes_after = _another_listing(file, below, preparation)
    has_bytes = bytes_before and bytes_after and len(decoded) == len(functions)
    return before + texts + after, has_bytes


def _another_listing(
    file: str, rest: str, preparation: Preparation
) -> tuple[list[FunctionText], bool]:
    """Read the text above or below a listing, in case it is the listing of another tool."""
    layout = layout_of(rest)
    if layout and recognises(rest):
        return _read_disassembly(file, rest, layout, preparation)
    return [], True


def _undertale_rows(file: str, text: str, preparation: Preparation) -> list[FunctionText]:
    """Read a text file in Undertale's form, with one function on each line."""
    return [
        _function_text(f"{PurePath(file).stem}:{number}", lines)
        for number, row in enumerate(text.split("\n"), start=1)
        for _, lines in source_functions(row, preparation.special_tokens)
    ]


def _function_text(name: str, lines: Sequence[Line]) -> FunctionText:
    """Join a function's lines into prepared text, or report the first line with a problem."""
    for text, problem in lines:
        if problem:
            return FunctionText(name, "", unreadable(text, problem))
    return FunctionText(name, without_padding(as_text(line.text for line in lines)))


# Typed text and table cells


def prepare(text: str, preparation: Preparation) -> Prepared:
    r"""Convert instructions in any syntax, or a pasted listing, to canonical text.

    >>> prepare("MOV EAX, 0x10 ; sixteen\nadd eax,", Preparation())
    Prepared(text='mov eax 16\nadd eax,\n', unread={1: 'an operand is missing'})
    """
    # An odd line can parse differently once the noise round it is gone, so repeat until stable.
    for _ in range(_MOST_PASSES):
        prepared = _prepare_once(text, preparation)
        if prepared.text == text:
            break
        text = prepared.text
    return prepared


def prepare_documents(texts: pl.Series, preparation: Preparation) -> pl.DataFrame:
    """Convert the cells of a table to canonical text.

    Most cells need only their line breaks changed. The others are parsed as typed text is.
    """
    cells = texts.fill_null("")
    are_rows = cells.str.contains(NEXT, literal=True)
    prepared = cells.str.replace_all(NEXT, "\n", literal=True) if are_rows.any() else cells.clone()
    unended = (~prepared.str.ends_with("\n") & (prepared != "")).arg_true()
    prepared.scatter(unended, prepared.gather(unended) + "\n")
    # Undertale's rows are kept as written, so that its own tokenizers give their own ids.
    are_ready = are_rows | prepared.str.contains(_STARTS_CANONICAL)
    # One search for each sign is many times quicker than one search for them all.
    for sign in _SIGNS_OF_OTHER_TOOLS:
        are_ready &= ~cells.str.contains(sign, literal=True)
    raw = (~are_ready).arg_true()
    problems = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if len(raw):
        read, why = zip(
            *(_prepare_document(cell, preparation) for cell in cells.gather(raw)), strict=True
        )
        prepared.scatter(raw, pl.Series(read, dtype=pl.String))
        problems.scatter(raw, pl.Series(why, dtype=pl.String))
    if preparation.mask_addresses:
        prepared = masked(prepared, preparation.special_tokens)
    return pl.DataFrame({"text": prepared, "problem": problems})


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


def _prepare_document(text: str, preparation: Preparation) -> tuple[str | None, str | None]:
    """Give one cell's canonical text, or else its first problem."""
    lines = _read_lines(text, preparation)
    for line in lines:
        if line.problem:
            return None, unreadable(line.text, line.problem)
    return as_text(line.text for line in lines), None


def _read_lines(text: str, preparation: Preparation) -> list[Line]:
    """Parse typed or pasted text into instructions, whether it is a listing or source."""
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
        from_bytes = decoded.get(index)
        if from_bytes and not from_bytes.problem:
            lines += map(Line, from_bytes.text.splitlines())
        else:
            lines += _trimmed(printed_lines(function))
    # People type above and below what they pasted.
    return _typed_instructions(above, preparation) + lines + _typed_instructions(below, preparation)


def _typed_instructions(text: str, preparation: Preparation) -> list[Line]:
    """Keep the lines round a pasted listing that look like instructions."""
    functions = source_functions(text, preparation.special_tokens)
    return [line for _, lines in functions for line in lines if is_instruction(line)]


def _trimmed(lines: list[Line]) -> list[Line]:
    """Drop the padding at the end of a function's lines."""
    return lines[: without_padding(as_text(line.text for line in lines)).count("\n")]


# A listing's printed text


def printed_lines(function: ListedFunction) -> list[Line]:
    """Parse a function's instructions from the tool's own text, leaving out data."""
    lines = (_printed_line(row.text) for row in function.rows if not _DATA.match(row.text))
    return [line for line in lines if line.text]


@lru_cache(maxsize=1 << 16)
def _printed_line(text: str) -> Line:
    # The annotation goes first here, since a name such as <MD5> would pass for a placeholder.
    return read_statement(without_annotation(without_comment(text)))


def unreadable(line: str, problem: str) -> str:
    """Word the reason why a line is not an instruction."""
    return f'"{line.strip()[:60]}" is no instruction: {problem}'


# A listing's bytes


def decode_listed(
    functions: Sequence[ListedFunction], layout: Layout, preparation: Preparation
) -> dict[int, FunctionText] | None:
    """Decode the functions that show their bytes, and give them by their index in `functions`.

    The result is `None` if the architecture cannot be determined.
    """
    # Imported here, so that typed text and listings without bytes do not wait for capstone.
    from tokenloom.domains.assembly.disassemble import decode_functions

    chosen = chosen_architecture(preparation.architecture)
    # A tool that cuts long instructions short would leave some functions in each syntax.
    if any(row.code.endswith((".", "+", "…")) for listed in functions for row in listed.rows):
        return {}
    with_bytes = {
        index: function
        for index, function in enumerate(functions)
        if all(row.code and row.address is not None for row in function.rows)
    }
    architectures = {}
    for file_format in {function.file_format for function in with_bytes.values()}:
        same_format = [
            listed for listed in with_bytes.values() if listed.file_format == file_format
        ]
        # A choice that was made for other files must not turn MIPS, say, into nonsense in ARM.
        fallback = chosen if _NO_ARCHITECTURE.fullmatch(file_format or "") else None
        architecture = find_architecture(file_format or "") or _inferred_architecture(
            same_format, layout, fallback
        )
        if not architecture:
            return None
        architectures[file_format] = architecture
    code = [
        Function(function.name, _code_blocks(function, layout, architectures[function.file_format]))
        for function in with_bytes.values()
    ]
    return dict(zip(with_bytes, decode_functions(code) if code else (), strict=True))


def _inferred_architecture(
    functions: Sequence[ListedFunction], layout: Layout, chosen: Architecture | None
) -> Architecture | None:
    """Infer the architecture from a sample of the functions' bytes and printed text."""
    from tokenloom.domains.assembly.disassemble import infer_architecture  # Loads capstone.

    samples = _samples([row for function in functions for row in function.rows], layout)
    if not samples:
        return chosen
    found = infer_architecture(samples, ARCHITECTURES.values(), chosen)
    # A mixture of ARM and Thumb agrees with neither, but each function is in one of them.
    return found or infer_architecture(
        _samples(functions[0].rows, layout) or samples, (ARM, THUMB), None
    )


def _samples(rows: Sequence[ListingRow], layout: Layout) -> list[tuple[bytes, str]]:
    """Pick evenly spread instructions, each as its bytes and its printed text."""
    spread = islice(rows, 0, None, len(rows) // _SAMPLES + 1)
    return [(_bytes(row, layout), row.text) for row in spread if not _DATA.match(row.text)]


def _bytes(row: ListingRow, layout: Layout) -> bytes:
    """Give a row's bytes in memory order."""
    if layout.prints_words and row.code[2:3].strip():
        return b"".join(bytes.fromhex(word)[::-1] for word in row.code.split())
    return bytes.fromhex(row.code)


def _code_blocks(
    function: ListedFunction, layout: Layout, architecture: Architecture
) -> list[CodeBlock]:
    """Join a function's rows into code blocks, with a new block after data or a gap."""
    if architecture in (ARM, THUMB):
        architecture = _arm_or_thumb(function, layout)
    blocks: list[tuple[int, bytearray]] = []
    following = None
    for row in function.rows:
        if row.address is None or _DATA.match(row.text):
            continue
        if row.address != following:
            blocks.append((row.address, bytearray()))
        code = _bytes(row, layout)
        blocks[-1][1].extend(code)
        following = row.address + len(code)
    return [CodeBlock(address, bytes(code), architecture) for address, code in blocks]


def _arm_or_thumb(function: ListedFunction, layout: Layout) -> Architecture:
    """Tell whether a function is ARM or Thumb, since one file can hold both.

    Only Thumb has instructions, or printed groups, of two bytes.
    """
    from tokenloom.domains.assembly.disassemble import infer_architecture  # Loads capstone.

    rows = [row for row in function.rows if not _DATA.match(row.text)]
    if any(len(row.code) in (4, 5, 9) for row in rows):
        return THUMB
    if looks_like_arm([_bytes(row, layout)[-1] for row in rows]):
        return ARM
    return (infer_architecture(_samples(rows, layout), (ARM, THUMB), None) if rows else None) or ARM
