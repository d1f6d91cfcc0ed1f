"""Preparing assembly text: listing files, typed text, the cells of a table, and raw machine code.

`dialects` decides how a text is read, and `layouts` or `sources` splits it into functions. This
module says what becomes of the parts that cannot be read: a file lists them as skipped, and typed
text keeps them as they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import PurePath

import polars as pl

from tokenloom.domains.assembly.architectures import ARCHITECTURES, chosen_architecture
from tokenloom.domains.assembly.dialects import Dialect, listing_dialect, plain_text, source_dialect
from tokenloom.domains.assembly.documents import as_documents, prepare_functions
from tokenloom.domains.assembly.functions import CodeBlock, Function, without_data
from tokenloom.domains.assembly.masking import masked
from tokenloom.domains.assembly.recognition import recognises
from tokenloom.domains.assembly.sources import source_functions
from tokenloom.domains.assembly.statements import is_instruction, unreadable, without_padding
from tokenloom.domains.assembly.syntax import (
    CALL,
    CONDITIONAL,
    HOLE,
    LABEL,
    LABEL_END,
    NEXT,
    REGISTER,
    as_text,
)
from tokenloom.domains.domain import ADDRESS, NUMBER, FileContents, Preparation, Prepared, Skipped
from tokenloom.errors import Message, Option, TokenloomError

PRINTED_TEXT_NOTE = (
    "Some listings do not show their bytes, so their instructions keep the tool's own syntax. "
    "Binaries and listings with bytes are spelled differently: do not mix the two."
)

_MOST_PASSES = 8

# For telling which cells of a table are canonical already.
_SIGNS_OF_OTHER_TOOLS = (",", "\t", "\r", "0x", ";")
_WORD = rf"(?:[a-z_.%][a-z0-9_.]*|-?[1-9][0-9]*|0|[-+*\[\](){{}}!$]|{ADDRESS}|{NUMBER}|{LABEL})"
_LINE = rf"(?:[a-z][a-z0-9.]*(?: {_WORD})*|{LABEL}{LABEL_END})\n"
_STARTS_CANONICAL = rf"\A(?:(?:{_LINE}){{8}}|(?:{_LINE})*\z)"

# For telling whether text without addresses has lost what an option needs.
_SOMEWHERE = rf"(?:-?[0-9]+|{ADDRESS}|rel \S+|\S+ \+ [0-9]+)"
_BLIND_JUMP = rf"(?m)^{CONDITIONAL}(?: {REGISTER}| [0-9]+)* {_SOMEWHERE}$"
_LABELLED = rf"(?m)^{LABEL}{LABEL_END}$"
_BLIND_CALL = rf"(?m)^(?:{CALL} {_SOMEWHERE}|jalr (?:t9|\$ 25))$"
_CALLS = rf"(?m)^(?:{CALL}|jalr|blr) "
_CALL_TO_A_WORD = rf"{_CALLS}[A-Za-z_?@]\S*(?: @ plt)?$"
_CALL_TO_NO_NAME = rf"{_CALLS}(?:{REGISTER}|{ADDRESS}|{NUMBER}|{LABEL})$"


@dataclass
class _Reading:
    """The functions of a text, and what else there is to say about it."""

    functions: list[Function] = field(default_factory=list)
    strays: list[tuple[int, str]] = field(default_factory=list)
    """The number of a line that was left out, and why."""
    lacks_architecture: bool = False
    caveat: str | None = None
    """Why the text cannot be given all of the preparation."""


# Listing files


def read_listing(file: str, text: str, preparation: Preparation) -> FileContents:
    """Read the functions in a disassembler's listing or a compiler's output."""
    text, stem = plain_text(text), PurePath(file).stem
    dialect = listing_dialect(text)
    is_undertales = not dialect and NEXT in text
    if dialect:
        reading = _read_disassembly(text, dialect, preparation)
    elif is_undertales:
        reading = _read_undertales_rows(stem, text, preparation)
    else:
        reading = _read_source(text, preparation)
        _require_a_known_dialect(file, reading.functions)
    if reading.lacks_architecture:
        raise TokenloomError(
            "names no architecture that can be decoded, and its bytes do not tell. "
            "Choose one with ",
            Option("architecture"),
            f" from {', '.join(ARCHITECTURES)}. For any other, make the listing without its bytes, "
            "as objdump --no-show-raw-insn does.",
            place=file,
        )
    if reading.caveat:
        raise TokenloomError(*_refusal(reading.caveat), place=file)
    functions = [
        function
        if function.name
        else function._replace(name=stem, lines=without_padding(function.lines))
        for function in reading.functions
    ]
    documents, skipped, _ = as_documents(file, functions, preparation)
    skipped += [Skipped(f"{file}, line {number}", why) for number, why in reading.strays]
    if not functions:
        return FileContents([], skipped or [Skipped(file, "it holds no instructions")])
    is_printed = not is_undertales and any(function.lines for function in functions)
    return FileContents(documents, skipped, (PRINTED_TEXT_NOTE,) * is_printed)


def _refusal(caveat: str) -> tuple[str, ...]:
    return (
        "cannot be prepared as asked: ",
        caveat,
        ". Give the binary instead, or leave the option out.",
    )


def _require_a_known_dialect(file: str, functions: Sequence[Function]) -> None:
    """Refuse a file whose lines are mostly not instructions. Its few others would be accidents."""
    lines = [line for function in functions for line in function.lines]
    unread = [line for line in lines if line.problem]
    if 2 * len(unread) > len(lines):
        raise TokenloomError(
            f"is in no dialect of assembly that can be read. {unreadable(unread[0])}. "
            "Give the binary, or objdump's listing of it. To read the file as it is, use ",
            Option("domain", "text"),
            ".",
            place=file,
        )


def _read_disassembly(
    text: str,
    dialect: Dialect,
    preparation: Preparation,
    *,
    is_typed: bool = False,
    uses_bytes: bool = True,
) -> _Reading:
    """Read a disassembler's listing, and any other tool's that stands in the same text."""
    # Imported here, so that tables and typed instructions do not wait for them.
    from tokenloom.domains.assembly.layouts import DataSection, ListedFunction, parse_listing
    from tokenloom.domains.assembly.rows import convert

    parts = parse_listing(text, dialect)
    reading = _Reading()
    converted: list[Function] = []
    listed = (part for part in parts if isinstance(part, ListedFunction))
    for _, same_file in groupby(listed, key=lambda function: id(function.file)):
        functions, lacks_architecture, caveat = convert(
            list(same_file), dialect, preparation, uses_bytes=uses_bytes
        )
        converted += functions
        reading.lacks_architecture |= lacks_architecture
        reading.caveat = reading.caveat or caveat
    in_order = iter(converted)
    for place, part in enumerate(parts):
        if isinstance(part, ListedFunction):
            reading.functions.append(next(in_order))
        elif isinstance(part, DataSection):
            reading.functions.append(Function(part.name, problem="it is a section of data"))
        elif not part.is_inside and (other := _another_listing(part.text, dialect)):
            more = _read_disassembly(part.text, other, preparation, uses_bytes=uses_bytes)
            reading.functions += more.functions
            reading.strays += [(part.line + number - 1, why) for number, why in more.strays]
            reading.lacks_architecture |= more.lacks_architecture
            reading.caveat = reading.caveat or more.caveat
        elif is_typed and (place in (0, len(parts) - 1) or not dialect.has_free_text):
            # People type above and below what they pasted.
            for function in _read_source(part.text, preparation).functions:
                lines = [line for line in function.lines if is_instruction(line)]
                reading.functions.append(Function("", lines=lines))
        elif not dialect.has_free_text:
            first = part.text.strip().partition("\n")[0][:60]
            reading.strays.append(
                (part.line, f'"{first}" is no part of a listing by {dialect.name}')
            )
    return reading


def _another_listing(text: str, dialect: Dialect) -> Dialect | None:
    """Find the tool that printed some stray lines, if they are a listing themselves."""
    other = listing_dialect(text)
    return other if other and other is not dialect and recognises(text) else None


def _read_source(text: str, preparation: Preparation) -> _Reading:
    functions = source_functions(text, source_dialect(text), preparation)
    return _Reading(functions, caveat=_source_caveat(functions, preparation))


def _read_undertales_rows(stem: str, text: str, preparation: Preparation) -> _Reading:
    """Read a text file in Undertale's form, with one function on each line."""
    dialect = source_dialect(text.replace(NEXT, "\n"))
    functions = [
        function._replace(name=f"{stem}:{number}", lines=without_padding(function.lines))
        for number, row in enumerate(text.split("\n"), start=1)
        for function in source_functions(row, dialect, preparation)
    ]
    return _Reading(functions, caveat=_source_caveat(functions, preparation))


def _source_caveat(functions: Sequence[Function], preparation: Preparation) -> str | None:
    if not (preparation.labels or preparation.import_names):
        return None
    references = [reference for function in functions for reference in function.references]
    text = as_text(line.text for function in functions for line in function.lines)
    return _blindness(
        pl.Series([text.encode(errors="replace").decode()]),
        labels=preparation.labels and all(each.target is None for each in references),
        import_names=preparation.import_names and not any(each.name for each in references),
    )


def _blindness(texts: pl.Series, *, labels: bool, import_names: bool) -> str | None:
    """Say which option fails on texts whose branches go to numbers, if no line has an address."""

    def count(pattern: str) -> int:
        return int(texts.str.count_matches(pattern).sum())

    if labels and count(_BLIND_JUMP) and not count(_LABELLED):
        return Message(
            "its instructions do not show their own addresses, which ",
            Option("labels", True),
            " needs to tell where a jump goes",
        )
    if import_names and count(_BLIND_CALL) and count(_CALL_TO_A_WORD) == count(_CALL_TO_NO_NAME):
        return Message(
            "its calls do not show the names of imported functions, which ",
            Option("import_names", True),
            " needs",
        )
    return None


# Typed text and table cells


def prepare(text: str, preparation: Preparation) -> Prepared:
    r"""Convert instructions in any syntax, or a pasted listing, to canonical text.

    >>> prepare("MOV EAX, 0x10 ; sixteen\nadd eax,", Preparation())
    Prepared(text='mov eax 16\nadd eax,\n', unread={1: 'an operand is missing'})
    >>> prepare("again: call puts@PLT\njnz again", Preparation(labels=True, import_names=True)).text
    'L0 :\ncall puts\njnz L0\n'
    """
    # An odd line can parse differently once the noise round it is gone, so repeat until stable.
    for _ in range(_MOST_PASSES):
        prepared = _prepare_once(text, preparation)
        if prepared.text == text:
            break
        text = prepared.text
    return prepared


def _prepare_once(text: str, preparation: Preparation) -> Prepared:
    functions = _read_typed(text, preparation).functions
    texts = prepare_functions(functions, preparation)
    pairs = list(zip(functions, texts, strict=True))
    if any(function.blocks and done.problem for function, done in pairs):
        printed = _read_typed(text, preparation, uses_bytes=False).functions
        functions = [
            as_printed if done.problem else function
            for (function, done), as_printed in zip(pairs, printed, strict=True)
        ]
        texts = prepare_functions(functions, preparation)
    lines = "".join(done.text for done in texts).split("\n")[:-1]
    holes = (number for number, line in enumerate(lines) if line == HOLE)
    as_typed = (line for function in functions for line in function.lines if line.problem)
    unread = {}
    for number, line in zip(list(holes), as_typed, strict=True):
        lines[number], unread[number] = line.text, str(line.problem)
    return Prepared(as_text(lines), unread)


def _read_typed(text: str, preparation: Preparation, *, uses_bytes: bool = True) -> _Reading:
    """Parse typed or pasted text, whether it is a listing or source."""
    text = plain_text(text)
    if dialect := listing_dialect(text):
        return _read_disassembly(text, dialect, preparation, is_typed=True, uses_bytes=uses_bytes)
    return _read_source(text, preparation)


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
    readings = [_read_typed(cell, preparation) for cell in cells.gather(raw)]
    if preparation.labels or preparation.import_names:
        _require_support(prepared, readings, preparation)
    prepared = masked(prepared, preparation)
    problems = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if readings:
        read, why = zip(*_prepare_cells(readings, preparation), strict=True)
        prepared.scatter(raw, pl.Series(read, dtype=pl.String))
        problems.scatter(raw, pl.Series(why, dtype=pl.String))
    return pl.DataFrame({"text": prepared, "problem": problems})


def _require_support(
    cells: pl.Series, readings: Sequence[_Reading], preparation: Preparation
) -> None:
    """Refuse a table that cannot be prepared as asked. To skip rows would keep only the simple."""
    caveat = _blindness(cells, labels=preparation.labels, import_names=preparation.import_names)
    # One function can lack a label or an import by chance, but not most of them.
    caveats = [reading.caveat for reading in readings if reading.caveat]
    if caveat or 4 * len(caveats) > len(readings):
        raise TokenloomError("The table ", *_refusal(caveat or caveats[0]))


def _prepare_cells(
    readings: Sequence[_Reading], preparation: Preparation
) -> Iterator[tuple[str | None, str | None]]:
    """Give each cell's canonical text, or else its first problem."""
    functions = [function for reading in readings for function in reading.functions]
    texts = iter(prepare_functions(functions, preparation))
    for reading in readings:
        own = list(islice(texts, len(reading.functions)))
        problem = next((done.problem for done in own if done.problem), None)
        yield None if problem else "".join(done.text for done in own), problem


# Machine code


def prepare_code(code: bytes, preparation: Preparation, address: int = 0) -> str:
    r"""Prepare one function's machine code, which starts at `address`.

    >>> prepare_code(bytes.fromhex("ffc9 75fc c3"), Preparation("x86-64", labels=True))
    'L0 :\ndec ecx\njne L0\nret\n'
    """
    architecture = chosen_architecture(preparation.architecture)
    if not architecture:
        raise TokenloomError(
            "Machine code does not show its architecture. Choose one with ",
            Option("architecture"),
            f" from {', '.join(ARCHITECTURES)}.",
        )
    if not 0 <= address <= (1 << 64) - len(code):
        raise TokenloomError(f"Machine code cannot start at the address {address}.")
    blocks = list(without_data(CodeBlock(address, bytes(code), architecture)))
    ((_, text, problem),) = prepare_functions([Function("", blocks)], preparation)
    if problem:
        raise TokenloomError(f"The machine code cannot be read: {problem}.")
    return text


def caveat(source: str | bytes, preparation: Preparation) -> str | None:
    """Say why typed text or machine code cannot be given all of a preparation, if it cannot."""
    if isinstance(source, str):
        is_asked = preparation.labels or preparation.import_names
        reason = _read_typed(source, preparation).caveat if is_asked else None
    elif preparation.import_names:
        text = prepare_code(source, Preparation(preparation.architecture, labels=True))
        reason = _blindness(pl.Series([text]), labels=False, import_names=True)
    else:
        reason = None
    return reason and Message("The input is not prepared in full: ", reason, ".")
