"""Typed text, and the cells of tables, in the prepared form."""

import polars as pl

from tokenloom.domains.assembly.canonical import as_text, without_padding
from tokenloom.domains.assembly.layouts import Layout, listed_functions
from tokenloom.domains.assembly.listings import (
    decode_listed,
    find_layout,
    plain_text,
    printed_lines,
    unreadable,
)
from tokenloom.domains.assembly.masking import masked
from tokenloom.domains.assembly.recognising import is_instruction
from tokenloom.domains.assembly.sources import written_functions
from tokenloom.domains.assembly.statements import Line
from tokenloom.domains.assembly.words import NEXT
from tokenloom.domains.domain import Preparation, Prepared

_UNDERTALE_ROW_IS_RAW = [",", "\t", "\n", "0x", "#", "  "]
_WORD = r"(?:[a-z_.%][a-z0-9_.]*|-?[1-9][0-9]*|0|[-+*\[\](){}!$]|ADDR)"
_CANONICAL = rf"\A(?:[a-z][a-z0-9.]*(?: {_WORD})*\n)*\z"


def prepare(text: str, preparation: Preparation) -> Prepared:
    r"""Instructions in any spelling, or a pasted listing, as canonical text.

    >>> prepare("MOV EAX, 0x10 ; sixteen\nadd eax,", Preparation())
    Prepared(text='mov eax 16\nadd eax,\n', unread={1: 'an operand is missing'})
    """
    lines = _read(text, preparation)
    read = as_text(line.text for line in lines if not line.problem)
    if preparation.mask_addresses:
        read = masked(pl.Series([read])).item()
    instructions = iter(read.split("\n"))
    return Prepared(
        as_text(line.text if line.problem else next(instructions) for line in lines),
        {number: line.problem for number, line in enumerate(lines) if line.problem},
    )


def prepare_documents(texts: pl.Series, preparation: Preparation) -> pl.DataFrame:
    """Most cells need only their line breaks changed. The others are read as typed text is."""
    cell = pl.col("cell")
    lines = cell.str.replace_all(NEXT, "\n", literal=True)
    is_whole = cell.str.ends_with("\n") | (cell == "")
    table = (
        texts.fill_null("")
        .to_frame("cell")
        .with_columns(text=pl.when(is_whole).then(lines).otherwise(lines + "\n"))
    )
    is_undertales = cell.str.contains(NEXT, literal=True) & ~cell.str.contains_any(
        _UNDERTALE_ROW_IS_RAW
    )
    doubtful = table.with_row_index().filter(~is_undertales)
    raw = doubtful.filter(~pl.col("text").str.contains(_CANONICAL))
    prepared = table["text"]
    problems = pl.repeat(None, len(table), dtype=pl.String, eager=True)
    if len(raw):
        read = [_document(text, preparation) for text in raw["cell"]]
        prepared.scatter(raw["index"], pl.Series([text for text, _ in read], dtype=pl.String))
        problems.scatter(raw["index"], pl.Series([why for _, why in read], dtype=pl.String))
    if preparation.mask_addresses:
        prepared = masked(prepared)
    return pl.DataFrame({"text": prepared, "problem": problems})


def _document(text: str, preparation: Preparation) -> tuple[str | None, str | None]:
    lines = _read(text, preparation)
    for line in lines:
        if line.problem:
            return None, unreadable(line.text, line.problem)
    return as_text(line.text for line in lines), None


def _read(text: str, preparation: Preparation) -> list[Line]:
    text = plain_text(text)
    if layout := find_layout(text):
        return _read_pasted(text, layout, preparation)
    functions = written_functions(text, preparation.special_tokens)
    # Bare instructions are no function, so a nop at their end is meant.
    return [line for name, lines in functions for line in (_trimmed(lines) if name else lines)]


def _read_pasted(text: str, layout: Layout, preparation: Preparation) -> list[Line]:
    functions = listed_functions(text, layout)
    decoded = decode_listed(functions, layout, preparation) or {}
    lines: list[Line] = []
    for index, function in enumerate(functions):
        reading = decoded.get(index)
        if reading and not reading.problem:
            lines += map(Line, reading.text.splitlines())
        else:
            lines += _trimmed(printed_lines(function))
    # People go on typing under what they pasted.
    *_, last = layout.lines.finditer(text)
    below = written_functions(text[last.end() :].partition("\n")[2], preparation.special_tokens)
    return lines + [line for _, own in below for line in own if is_instruction(line)]


def _trimmed(lines: list[Line]) -> list[Line]:
    return lines[: without_padding(as_text(line.text for line in lines)).count("\n")]
