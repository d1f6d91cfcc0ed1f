"""LODA, an assembly-like language for integer sequences."""

import re
from itertools import islice
from typing import cast

import polars as pl

from tokenloom.domains.domain import Domain, Role, Span
from tokenloom.domains.loda.prepare import TRIPLES, prepare, prepare_documents
from tokenloom.domains.loda.syntax import DIRECTIVES, OPERATIONS, indent, split_lines, why_invalid

__all__ = ["LODA", "indented", "why_invalid"]

_NAME = "|".join(OPERATIONS)
_HEADER = re.compile(r"\s*; ?A[0-9]{6}\b")
_CODE = re.compile(r"^[^\S\n]*+([^;\n]+)", re.MULTILINE)
_LINES_LOOKED_AT, _LINES_BEYOND_DOUBT = 50, 3
# Looser than the parser, so that a broken program is still LODA, and is skipped with its reason.
_LOOKS_LIKE_LODA = re.compile(
    rf"(?:{_NAME}|cmp)\s+\$+[0-9]+\s*(?:,\s*\$*[-+]?[0-9]*)?|lpe|(?:{'|'.join(DIRECTIVES)})\s.*",
    re.IGNORECASE,
)
_SPAN = re.compile(
    r"(?P<mnemonic>(?<!\S)#?[a-z]+\b)|(?P<register>\$+[0-9]*)|(?P<number>-?[0-9]+)"
    r"|(?P<punctuation>,)|(?P<word>[^\s,]+)"
)


def indented(prepared: str) -> str:
    r"""A prepared program with the bodies of its loops indented, as LODA prints it.

    >>> indented("lpb $0\nsub $0,1\nlpe\n")
    'lpb $0\n  sub $0,1\nlpe\n'
    """
    return indent(split_lines(prepared))


def _recognises(text: str) -> bool:
    """An `.asm` file may as well be x86, whose operands are never just cells and constants."""
    lines_of_code = _CODE.finditer(text.replace("\r", "\n"))
    lines = like_loda = 0
    for lines, code in enumerate(islice(lines_of_code, _LINES_LOOKED_AT), start=1):
        like_loda += bool(_LOOKS_LIKE_LODA.fullmatch(code[1].rstrip()))
        if like_loda == lines == _LINES_BEYOND_DOUBT:
            break
    return 2 * like_loda >= lines if lines else bool(_HEADER.match(text))


def _count_operations(texts: pl.Series) -> pl.Series:
    lines = texts.str.count_matches("\n", literal=True)
    return lines - texts.str.count_matches(r"(?m)^#")


def _roles(text: str) -> list[Span]:
    return [Span(*match.span(), cast(Role, match.lastgroup)) for match in _SPAN.finditer(text)]


LODA = Domain(
    name="loda",
    title="LODA",
    unit="operation",
    boundaries="instruction",
    is_code=True,
    description=(
        "It was trained on prepared LODA programs: an operation a line as LODA prints it, "
        "with no comments, indentation or nops."
    ),
    example="mov $1,$0\nadd $0,1\n",
    recognises=_recognises,
    prepare=prepare,
    prepare_documents=prepare_documents,
    count_units=_count_operations,
    roles=_roles,
    forms={"triples": TRIPLES},
)
