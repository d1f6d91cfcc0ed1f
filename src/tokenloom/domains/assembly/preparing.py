"""Typed text, and the cells of tables, in the prepared form."""

import polars as pl

from tokenloom.domains.assembly.canonical import as_text, without_padding
from tokenloom.domains.assembly.layouts import Layout, layout_of, parse_listing, plain_text
from tokenloom.domains.assembly.listings import decode_listed, printed_lines, unreadable
from tokenloom.domains.assembly.masking import masked
from tokenloom.domains.assembly.recognising import is_instruction
from tokenloom.domains.assembly.sources import written_functions
from tokenloom.domains.assembly.statements import Line
from tokenloom.domains.assembly.words import NEXT
from tokenloom.domains.domain import Preparation, Prepared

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
    lines = _read(text, preparation)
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
    lines = _read(text, preparation)
    for line in lines:
        if line.problem:
            return None, unreadable(line.text, line.problem)
    return as_text(line.text for line in lines), None


def _read(text: str, preparation: Preparation) -> list[Line]:
    text = plain_text(text)
    if layout := layout_of(text):
        return _read_pasted(text, layout, preparation)
    functions = written_functions(text, preparation.special_tokens)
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
    functions = written_functions(text, preparation.special_tokens)
    return [line for _, lines in functions for line in lines if is_instruction(line)]


def _trimmed(lines: list[Line]) -> list[Line]:
    return lines[: without_padding(as_text(line.text for line in lines)).count("\n")]
