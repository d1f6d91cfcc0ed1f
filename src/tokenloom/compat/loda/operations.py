"""`Operand` and `Operation`: the parser's immutable lines, as objects that can be changed."""

from __future__ import annotations

import re
import sys
from enum import Enum
from functools import lru_cache
from sys import intern

from tokenloom.domains.loda.syntax import (
    DIRECTIVES,
    NEGATIVE_CELL,
    PRINTED_OPERATION,
    Line,
    LodaSyntaxError,
    quoted,
    read_line,
    read_operand,
)

Row = tuple[str, str, str, str | None]
"""The parts of a `Line`, which are much quicker to make as a plain tuple."""


class Operand:
    """`Operand()`, `Operand(text)` or `Operand(type, value)`.

    >>> Operand("$$5") == Operand(Operand.Type.INDIRECT, 5)
    True
    """

    class Type(Enum):
        CONSTANT = 1
        DIRECT = 2
        INDIRECT = 3

    __slots__ = ("type", "value")
    type: Operand.Type
    value: int

    def __init__(self, type: Type | str = Type.CONSTANT, value: int = 0) -> None:
        if isinstance(type, str):
            text = type
            type, value = _operand_parts(text)
            if type is not Operand.Type.CONSTANT and value < 0:
                raise LodaSyntaxError(f"{quoted(text)} {NEGATIVE_CELL}")
        self.type = type
        self.value = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Operand):
            return NotImplemented
        return self.type is other.type and self.value == other.value

    def __hash__(self) -> int:
        return hash((self.type, self.value))

    def __str__(self) -> str:
        return f"{_PREFIXES[self.type]}{self.value}"

    def __repr__(self) -> str:
        return f"Operand({str(self)!r})"


class Operation:
    """`Operation()`, `Operation(line)` or `Operation(type, target, source, comment)`.

    >>> print(Operation("ADD $1, 5;five"))
    add $1,5 ; five
    """

    Type = Enum(
        "Type",
        "NOP MOV ADD SUB TRN MUL DIV DIF DIR MOD POW GCD LEX BIN FAC LOG NRT DGS DGR EQU NEQ LEQ "
        "GEQ MIN MAX BAN BOR BXO LPB LPE CLR FIL ROL ROR SEQ DBG",
        qualname="Operation.Type",
    )

    __slots__ = ("comment", "source", "target", "type")
    type: Operation.Type
    target: Operand
    source: Operand
    comment: str | None

    def __init__(
        self,
        type: Operation.Type | str = Type.NOP,
        target: Operand | None = None,
        source: Operand | None = None,
        comment: str | None = None,
    ) -> None:
        if isinstance(type, str):
            if not tokens_of_line(type):
                raise LodaSyntaxError(f"{quoted(type)} is a directive. Give it to Program.")
            type, target, source, comment = _operation_parts(read_line(type))
        self.type = type
        self.target = Operand() if target is None else target
        self.source = Operand() if source is None else source
        self.comment = comment

    @classmethod
    def from_row(cls, row: Row) -> Operation:
        return cls(*_operation_parts(row))

    def to_line(self) -> Line:
        return Line(self.type.name.lower(), str(self.target), str(self.source), self.comment)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Operation):
            return NotImplemented
        return (self.type, self.target, self.source) == (other.type, other.target, other.source)

    def __str__(self) -> str:
        return str(self.to_line())

    def __repr__(self) -> str:
        return f"Operation({str(self)!r})"


TYPES = {member.name.lower(): member for member in Operation.Type}
_match_printed = re.compile(rf" *{PRINTED_OPERATION}").fullmatch
_DIGITS_ALWAYS_READ = sys.int_info.str_digits_check_threshold
_PREFIXES = dict(zip(Operand.Type, ("", "$", "$$"), strict=True))


class _TokensByLine(dict[str, tuple[str, ...]]):
    """Real programs repeat a few thousand lines. A hit here is cheaper than in `lru_cache`."""

    def __missing__(self, text: str) -> tuple[str, ...]:
        printed = _match_printed(text)
        name, target, source = printed.groups() if printed else read_line(text)[:3]
        tokens: tuple[str, ...] = ()
        if name in TYPES:
            # One object for each common spelling makes sets of tokens quicker to build.
            tokens = intern(name), intern(target), source if len(source) > 3 else intern(source)
        elif name not in DIRECTIVES:
            raise LodaSyntaxError(f"{quoted(text)} is an operation that loda-python lacks.")
        if len(text) > _DIGITS_ALWAYS_READ:
            _operand_parts(target)
            _operand_parts(source)
        if len(self) >= 1 << 16:
            self.clear()
        self[text] = tokens
        return tokens


tokens_of_line = _TokensByLine().__getitem__
"""Three tokens for an operation, and none for a directive."""


def _operation_parts(row: Row) -> tuple[Operation.Type, Operand, Operand, str | None]:
    name, target, source, comment = row
    return TYPES[name], Operand(*_operand_parts(target)), Operand(*_operand_parts(source)), comment


@lru_cache(maxsize=1 << 12)
def _operand_parts(text: str) -> tuple[Operand.Type, int]:
    try:
        printed = read_operand(text)
        return Operand.Type(printed.count("$") + 1), int(printed.lstrip("$"))
    except ValueError:
        raise LodaSyntaxError(
            f"{quoted(text)} is not an operand such as 5, $5 or $$5, "
            f"of at most {sys.get_int_max_str_digits():,} digits."
        ) from None
