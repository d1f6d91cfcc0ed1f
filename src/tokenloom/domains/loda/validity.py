"""What a program needs beyond its syntax: loops that close, and targets that can be written."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from tokenloom.domains.loda.syntax import (
    DIRECTIVES,
    NEGATIVE_CELL,
    WITHOUT_OPERANDS,
    Line,
    LodaSyntaxError,
    quoted,
    read_line,
    read_program,
)

_EXPLANATIONS = {
    "target cannot be a constant": "has a constant as its target, which must be a cell such as $1.",
    "cell cannot be negative": NEGATIVE_CELL,
    "unexpected lpe": "ends a loop that no lpb began.",
    "missing lpe": "begins a loop that no lpe ends.",
}


class Flaw(NamedTuple):
    position: int
    reason: str
    """In the words of loda-python."""


def first_flaw(lines: Iterable[Line], without_target: Container[str]) -> Flaw | None:
    open_loops = []
    for position, (name, target, source, _) in enumerate(lines):
        if name not in without_target and not target.startswith("$"):
            return Flaw(position, "target cannot be a constant")
        if "$-" in target or "$-" in source:
            return Flaw(position, "cell cannot be negative")
        if name == "lpb":
            open_loops.append(position)
        elif name == "lpe":
            if not open_loops:
                return Flaw(position, "unexpected lpe")
            open_loops.pop()
    return Flaw(open_loops[-1], "missing lpe") if open_loops else None


def why_invalid(text: str) -> str | None:
    r"""The first reason that `text` is not a LODA program, or None if it is one.

    >>> why_invalid("lpb $0\nsub $0,1\n")
    'line 1: "lpb $0" begins a loop that no lpe ends.'
    """
    try:
        lines = read_program(text, read_line)
    except LodaSyntaxError as error:
        return str(error)
    if flaw := first_flaw(lines, WITHOUT_OPERANDS + DIRECTIVES):
        code = quoted(lines[flaw.position].code)
        return f"line {flaw.position + 1}: {code} {_EXPLANATIONS[flaw.reason]}"
    return None
