"""The prepared form: one operation a line, with no comments, indentation or nops."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

import polars as pl

from tokenloom.domains.domain import Preparation, Prepared
from tokenloom.domains.loda.syntax import (
    CONSTANT,
    DIRECTIVES,
    OPERAND,
    PRINTED_OPERATION,
    LodaSyntaxError,
    read_line,
    split_lines,
)
from tokenloom.domains.placeholders import placeholders

_PRINTED_LINE = rf"{PRINTED_OPERATION}|lpb {OPERAND}|lpe|(?:{'|'.join(DIRECTIVES)}) {CONSTANT}"
_PRINTED_PROGRAM = rf"\A(?:(?:  )*(?:{_PRINTED_LINE})\n)*\z"
_COMMENTS_AND_BLANK_LINES = r"(?m)^ *(?:;[^\r\n]*)?\n| *;[^\r\n]*"


def prepare(text: str, preparation: Preparation) -> Prepared:
    r"""Typed text in the prepared form. A line that is not LODA stays as typed.

    >>> prepare("; doubles\n  MUL $0, 2\nadd $0", Preparation())
    Prepared(text='mul $0,2\nadd $0\n', unread={1: '"add $0" needs a source operand.'})
    """
    lines: list[str] = []
    unread = {}
    for line, problem in _prepared_lines(text, preparation):
        if problem:
            unread[len(lines)] = problem
        if line:
            lines.append(line)
    return Prepared("".join(lines), unread)


def prepare_documents(texts: pl.Series, preparation: Preparation) -> pl.DataFrame:
    """Many programs in the prepared form.

    Nearly every real program was printed by LODA itself, and only has to lose its comments and
    indentation. The parser reads the others.
    """
    text = pl.col("text")
    is_printed = text.str.contains(_PRINTED_PROGRAM)
    frame = texts.fill_null("").to_frame("text")
    if texts.str.contains(";", literal=True).any():
        frame = frame.select(text.str.replace_all(_COMMENTS_AND_BLANK_LINES, ""))
    if preparation.special_tokens:
        is_printed &= ~pl.lit(texts).str.contains_any(list(preparation.special_tokens))
    frame = frame.select(
        text.str.replace_all("  ", "", literal=True),
        problem=pl.lit(None, pl.String),
        is_printed=is_printed.fill_null(True),
    )
    others = (~frame["is_printed"]).arg_true()
    if others.is_empty():
        return frame.drop("is_printed")
    parsed = [_prepare_document(program, preparation) for program in texts.gather(others)]
    return pl.DataFrame(
        frame[name].scatter(others, pl.Series(values, dtype=pl.String))
        for name, values in zip(("text", "problem"), zip(*parsed, strict=True), strict=True)
    )


def _prepare_document(text: str, preparation: Preparation) -> tuple[str | None, str | None]:
    lines = []
    for number, (line, problem) in enumerate(_prepared_lines(text, preparation), start=1):
        if problem:
            return None, f"line {number}: {problem}"
        lines.append(line)
    return "".join(lines), None


def _prepared_lines(text: str, preparation: Preparation) -> Iterator[tuple[str, str | None]]:
    return map(_line_preparer(preparation.special_tokens), split_lines(text))


@lru_cache(maxsize=4)
def _line_preparer(special_tokens: tuple[str, ...]) -> Callable[[str], tuple[str, str | None]]:
    """A function from a typed line to its prepared form and any problem with it."""
    placeholder = placeholders(special_tokens)

    @lru_cache(maxsize=1 << 16)
    def prepare_line(line: str) -> tuple[str, str | None]:
        parts = _before_comment(placeholder.split(line))
        try:
            code = read_line(parts[0]).code if len(parts) == 1 else _tidied(parts)
        except LodaSyntaxError as error:
            return f"{line}\n", str(error)
        return code and f"{code}\n", None

    return prepare_line


def _before_comment(parts: list[str]) -> list[str]:
    """`parts` are text and placeholders in turn. A semicolon in a placeholder starts no comment."""
    for index in range(0, len(parts), 2):
        if ";" in parts[index]:
            return [*parts[:index], parts[index].partition(";")[0]]
    return parts


def _tidied(parts: list[str]) -> str:
    """A placeholder may stand for any part of a line, so only case and spacing can be settled."""
    parts[0] = parts[0].lstrip()
    parts[-1] = parts[-1].rstrip()
    parts[::2] = [re.sub(" ?, ?", ",", re.sub(r"\s+", " ", part.lower())) for part in parts[::2]]
    return "".join(parts)
