"""LODA's parser, printer and validity check, shared by the domain and by `compat.loda`."""

import re
from collections.abc import Callable, Container, Iterable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from tokenloom.errors import TokenloomError

Parsed = TypeVar("Parsed")

OPERATIONS = (
    *("nop", "mov", "add", "sub", "trn", "mul", "div", "dif", "dir", "mod", "pow", "gcd", "lex"),
    *("bin", "fac", "log", "nrt", "dgs", "dgr", "equ", "neq", "leq", "geq", "min", "max", "ban"),
    *("bor", "bxo", "lpb", "lpe", "clr", "fil", "rol", "ror", "seq", "dbg", "prg"),
)
WITHOUT_OPERANDS = ("nop", "lpe", "dbg")
DIRECTIVES = ("#inputs", "#offset", "#outputs")

CONSTANT = r"(?:0|-?[1-9][0-9]*)"
OPERAND = rf"(?:\$\$?(?:0|[1-9][0-9]*)|{CONSTANT})"
"""An operand as LODA prints it: a constant, a cell, or the cell that a cell points to."""
_WITH_TWO_OPERANDS = "|".join(name for name in OPERATIONS if name not in (*WITHOUT_OPERANDS, "lpb"))
PRINTED_OPERATION = rf"({_WITH_TWO_OPERANDS}) ({OPERAND}),({OPERAND})"
"""A two-operand operation exactly as LODA prints it. Most real lines match, and need no parsing."""

NEGATIVE_CELL = "uses a negative cell. Cells are numbered from $0."

# Without a limit, the indentation of unclosed loops grows with the square of their number.
_DEEPEST_INDENT = 100
_KNOWN = frozenset(OPERATIONS)
_is_printed_operand = re.compile(OPERAND).fullmatch


class LodaSyntaxError(TokenloomError, ValueError):
    """Text that is not LODA."""


class Line(NamedTuple):
    """An operation or a directive, with each field as LODA prints it. A blank line is a nop."""

    name: str
    target: str = "0"
    source: str = "0"
    comment: str | None = None

    @property
    def code(self) -> str:
        """The line without its comment.

        >>> [read_line(text).code for text in ("ADD $1, +5 ; five", "lpb $0,1", "nop")]
        ['add $1,5', 'lpb $0', '']
        """
        name, target, source, _ = self
        if name in WITHOUT_OPERANDS:
            return "" if name == "nop" else name
        if name in DIRECTIVES or (name == "lpb" and source == "1"):
            return f"{name} {target}"
        return f"{name} {target},{source}"

    def __str__(self) -> str:
        return f"{self.code} ; {self.comment}".lstrip() if self.comment else self.code


class Flaw(NamedTuple):
    """A fault that makes a program invalid although each of its lines parses."""

    position: int
    """The line at fault, counted from 0."""
    reason: str
    """The fault in loda-python's words."""
    explanation: str
    """The fault in tokenloom's words, written to follow the quoted line."""


# Parsing


def read_program(text: str, read: Callable[[str], Parsed]) -> list[Parsed]:
    """Apply `read` to each line of `text`, and add the line number to a syntax error."""
    lines: list[Parsed] = []
    try:
        lines.extend(map(read, split_lines(text)))
    except LodaSyntaxError as error:
        raise LodaSyntaxError(error, line=len(lines) + 1) from None
    return lines


@lru_cache(maxsize=1 << 16)
def read_line(text: str) -> Line:
    """Parse one line of a program.

    >>> read_line("  lpb $0 ; count down")
    Line(name='lpb', target='$0', source='1', comment='count down')
    >>> read_line("mov $1")
    Traceback (most recent call last):
    tokenloom.domains.loda.syntax.LodaSyntaxError: "mov $1" needs a source operand.
    """
    code, semicolon, comment = text.partition(";")
    code = code.strip()
    try:
        name, target, source = _read_directive(code) if code[:1] == "#" else _read_operation(code)
    except LodaSyntaxError as error:
        raise LodaSyntaxError(f"{quoted(code)} {error}") from None
    return Line(name, target, source, comment.strip() if semicolon else None)


def read_operand(text: str) -> str:
    """Rewrite an operand as LODA prints it. Its number may be anything that `int` accepts.

    >>> read_operand(" $$007")
    '$$7'
    """
    if _is_printed_operand(text):
        return text
    text = text.strip()
    number = text.removeprefix("$").removeprefix("$")
    try:
        return text.removesuffix(number) + str(int(number))
    except ValueError:
        raise LodaSyntaxError(
            f"has {quoted(text)} where an operand such as 5, $5 or $$5 belongs."
        ) from None


def split_lines(text: str) -> list[str]:
    """Split text at line ends. Unlike `str.splitlines`, keep a comment with U+2028 whole."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _read_operation(code: str) -> tuple[str, str, str]:
    word, *rest = code.split(maxsplit=1) or ["nop"]
    name = word.lower()
    if name not in _KNOWN:
        raise LodaSyntaxError(
            'uses "cmp", which is now called "equ".'
            if name == "cmp"
            else "does not start with the name of an operation, such as mov or add."
        )
    operands = rest[0].split(",", 2) if rest else []
    if name in WITHOUT_OPERANDS:
        operands += ["0"] * (2 - len(operands))
    elif not operands or not operands[0]:
        raise LodaSyntaxError("needs a target operand.")
    if len(operands) > 2:
        raise LodaSyntaxError("has more than two operands.")
    target = read_operand(operands[0])
    if name == "lpb" and len(operands) == 1:
        operands.append("1")
    if len(operands) == 1 or not operands[1]:
        raise LodaSyntaxError("needs a source operand.")
    source = read_operand(operands[1])
    if "$-" in target or "$-" in source:
        raise LodaSyntaxError(NEGATIVE_CELL)
    return name, target, source


def _read_directive(code: str) -> tuple[str, str, str]:
    word, *rest = code[1:].split() or [""]
    name = f"#{word.lower()}"
    if name not in DIRECTIVES:
        raise LodaSyntaxError(f"is none of the directives {', '.join(DIRECTIVES)}.")
    try:
        (number,) = map(int, rest)
    except ValueError:
        raise LodaSyntaxError("needs one whole number.") from None
    return name, str(number), "0"


# Checking and printing


def why_invalid(text: str) -> str | None:
    r"""Give the first reason why `text` is not a LODA program, or `None` if it is one.

    >>> why_invalid("lpb $0\nsub $0,1\n")
    'line 1: "lpb $0" begins a loop that no lpe ends.'
    """
    try:
        lines = read_program(text, read_line)
    except LodaSyntaxError as error:
        return str(error)
    if flaw := first_flaw(lines, WITHOUT_OPERANDS + DIRECTIVES):
        code = quoted(lines[flaw.position].code)
        return f"line {flaw.position + 1}: {code} {flaw.explanation}"
    return None


def first_flaw(lines: Iterable[Line], without_target: Container[str]) -> Flaw | None:
    """Find the first constant target, negative cell or unpaired loop in a program.

    The operations named in `without_target` may have a constant as their target.
    """
    open_loops = []
    for position, (name, target, source, _) in enumerate(lines):
        if name not in without_target and not target.startswith("$"):
            explanation = "has a constant as its target, which must be a cell such as $1."
            return Flaw(position, "target cannot be a constant", explanation)
        if "$-" in target or "$-" in source:
            return Flaw(position, "cell cannot be negative", NEGATIVE_CELL)
        if name == "lpb":
            open_loops.append(position)
        elif name == "lpe":
            if not open_loops:
                return Flaw(position, "unexpected lpe", "ends a loop that no lpb began.")
            open_loops.pop()
    if open_loops:
        return Flaw(open_loops[-1], "missing lpe", "begins a loop that no lpe ends.")
    return None


def indent(lines: Iterable[str]) -> str:
    """Join printed lines into one text, indented by two spaces for each open loop."""
    indented = []
    depth = 0
    for line in lines:
        if line.startswith("lpe"):
            depth = max(depth - 1, 0)
        indented.append(f"{'  ' * min(depth, _DEEPEST_INDENT)}{line}\n")
        if line.startswith("lpb"):
            depth += 1
    return "".join(indented)


def quoted(text: str) -> str:
    """Quote text for a message, shortened so that a very long line does not swamp it."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'
