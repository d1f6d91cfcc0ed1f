"""The LODA domain: programs in an assembly-like language for integer sequences."""

import re
from itertools import islice
from typing import cast

import polars as pl

from tokenloom.bundle import SAMPLE_DATA
from tokenloom.domains.domain import Domain, Preparation, Role, Span
from tokenloom.domains.loda.prepare import TRIPLES, prepare, prepare_documents
from tokenloom.domains.loda.syntax import (
    DIRECTIVES,
    OPERATIONS,
    LodaSyntaxError,
    indent,
    split_lines,
    why_invalid,
)

_IN_A_CHECKOUT = re.compile(r"(?:^|/)\d{3}/A\d{6}\.asm$")
_EXAMPLE_FILES = {"Fibonacci numbers": "fibonacci.asm", "Partitions": "partitions.asm"}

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


def _format_program(text: str) -> str:
    r"""Check a sampled program, and indent the bodies of its loops as LODA does.

    >>> _format_program("lpb $0\nsub $0,1\nlpe\n")
    'lpb $0\n  sub $0,1\nlpe\n'
    """
    if reason := why_invalid(text):
        raise LodaSyntaxError(reason)
    if not (prepared := prepare(text, Preparation()).text):
        raise LodaSyntaxError("It holds no operation.")
    return indent(split_lines(prepared))


def _recognises(text: str) -> bool:
    """Say whether a text is LODA, judging by its first lines of code.

    An `.asm` file may as well be x86, whose operands are never just cells and constants.
    """
    lines_of_code = _CODE.finditer(text.replace("\r", "\n"))
    lines = like_loda = 0
    for lines, code in enumerate(islice(lines_of_code, _LINES_LOOKED_AT), start=1):
        like_loda += bool(_LOOKS_LIKE_LODA.fullmatch(code[1].rstrip()))
        if like_loda == lines == _LINES_BEYOND_DOUBT:
            break
    return 2 * like_loda >= lines if lines else bool(_HEADER.match(text))


def _count_operations(texts: pl.Series) -> pl.Series:
    """Count the lines of each prepared program that are not directives."""
    lines = texts.str.count_matches("\n", literal=True)
    return lines - texts.str.count_matches(r"(?m)^#")


def _roles(text: str) -> list[Span]:
    return [Span(*match.span(), cast(Role, match.lastgroup)) for match in _SPAN.finditer(text)]


LODA = Domain(
    name="loda",
    title="LODA",
    unit="operation",
    boundaries="instruction",
    description=(
        "It was trained on prepared LODA programs: an operation a line as LODA prints it, "
        "with no comments, indentation or nops."
    ),
    sample=SAMPLE_DATA / "loda",
    sample_summary="Short programs for well-known integer sequences.",
    starter=SAMPLE_DATA / "starter" / "loda",
    examples={
        title: (SAMPLE_DATA / "loda" / file).read_text(encoding="utf-8")
        for title, file in _EXAMPLE_FILES.items()
    },
    card_example="mov $1,$0\nadd $0,1\n",
    recognises=_recognises,
    prepare=prepare,
    prepare_documents=prepare_documents,
    count_units=_count_operations,
    roles=_roles,
    line_per_unit=True,
    forms=(TRIPLES,),
    text_column="program",
    is_in_collection=lambda path: bool(_IN_A_CHECKOUT.search(path)),
    format_program=_format_program,
)
