"""loda-python's `loda.ml.util`, with the classes it uses from `loda.lang` and `loda.oeis`."""

from __future__ import annotations

import os
import random
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import cached_property, lru_cache, reduce
from itertools import takewhile
from operator import iadd
from pathlib import Path
from sys import intern
from typing import Any, Protocol, Self, TypeVar

from tokenloom.atomic import AnyPath
from tokenloom.compat import CompatValueError
from tokenloom.domains.loda.syntax import (
    DIRECTIVES,
    NEGATIVE_CELL,
    PRINTED_OPERATION,
    Line,
    LodaSyntaxError,
    first_flaw,
    indent,
    quoted,
    read_line,
    read_operand,
    read_program,
    split_lines,
)
from tokenloom.progress import track

__all__ = [
    "LodaSyntaxError",
    "Operand",
    "Operation",
    "Program",
    "ProgramCache",
    "append_nops",
    "get_random_program_ids",
    "merge_programs",
    "program_to_tokens",
    "split_sample",
    "tokens_to_operation",
    "tokens_to_program",
]

_PROGRAM_FILE = re.compile(r"A([0-9]+)\.asm")
_match_printed = re.compile(rf" *{PRINTED_OPERATION}").fullmatch
_DIGITS_ALWAYS_READ = sys.int_info.str_digits_check_threshold
_NOP = Line("nop")

OperationParts = tuple[str, str, str, str | None]
"""The fields of a `Line` as a plain tuple, which is much quicker to make."""


class _Sliceable(Protocol):
    def __getitem__(self, index: slice, /) -> Self: ...


Sample = TypeVar("Sample", bound=_Sliceable)


# The classes of loda.lang and loda.oeis


class Operand:
    """A constant or a cell, made as `Operand()`, `Operand(text)` or `Operand(type, value)`.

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
    """One line of a program.

    Make one as `Operation()`, `Operation(line)` or `Operation(type, target, source, comment)`.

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
            if not _tokens_of_line(type):
                raise LodaSyntaxError(f"{quoted(type)} is a directive. Give it to Program.")
            type, target, source, comment = _operation_parts(read_line(type))
        self.type = type
        self.target = Operand() if target is None else target
        self.source = Operand() if source is None else source
        self.comment = comment

    @classmethod
    def from_row(cls, row: OperationParts) -> Operation:
        """Make an operation from its name, target, source and comment, each as LODA prints it."""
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


_TYPES = {member.name.lower(): member for member in Operation.Type}
_PREFIXES = dict(zip(Operand.Type, ("", "$", "$$"), strict=True))


class Program:
    r"""A LODA program: its `operations`, one for each line, and its `directives`.

    >>> program = Program("#offset 1\nadd $0,2")
    >>> program.directives, program.operations
    ({'offset': 1}, [Operation('add $0,2')])
    """

    # Until someone asks for `operations`, a program is only its text and its tokens. So reading
    # and tokenizing build no objects, and programs share nothing that can be changed.
    _operations: list[Operation] | None = None

    def __init__(self, program_str: str | None = None) -> None:
        self._text = program_str or ""
        self._tokens: list[str] = reduce(iadd, read_program(self._text, _tokens_of_line), [])

    @classmethod
    def from_rows(cls, rows: Sequence[OperationParts]) -> Program:
        """Make a program from each operation's fields, without building `Operation` objects."""
        program = cls()
        program._tokens = [token for row in rows for token in row[:3]]
        program._comments = [row[3] for row in rows]
        return program

    def read(self, program_str: str) -> None:
        """Replace the program with the one in `program_str`."""
        Program.__init__(self, program_str)
        for derived in ("_operations", "_comments", "directives"):
            vars(self).pop(derived, None)

    @cached_property
    def directives(self) -> dict[str, int]:
        lines = (read_line(line) for line in split_lines(self._text) if not _tokens_of_line(line))
        return {line.name.removeprefix("#"): int(line.target) for line in lines}

    @cached_property
    def _comments(self) -> Sequence[str | None]:
        lines = filter(_tokens_of_line, split_lines(self._text))
        return [read_line(line).comment if ";" in line else None for line in lines]

    @property
    def operations(self) -> list[Operation]:
        if self._operations is None:
            self._operations = list(map(Operation.from_row, self.rows()))
        return self._operations

    @operations.setter
    def operations(self, operations: list[Operation]) -> None:
        self._operations = operations

    def rows(self) -> Iterator[OperationParts]:
        """Yield the fields of each operation, including any changes made to `operations`."""
        if self._operations is None:
            tokens = self._tokens
            return zip(tokens[::3], tokens[1::3], tokens[2::3], self._comments, strict=True)
        return (operation.to_line() for operation in self._operations)

    def tokens(self) -> list[str]:
        """List three tokens for each operation: its name, target and source."""
        if self._operations is None:
            return self._tokens.copy()
        return [token for row in self.rows() for token in row[:3]]

    def validate(self) -> None:
        """Raise a `ValueError` for a constant target, or for loops that do not pair up."""
        if flaw := first_flaw(map(Line._make, self.rows()), without_target=("nop", "lpe")):
            raise CompatValueError(flaw.reason)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Program):
            return NotImplemented
        return self.tokens() == other.tokens()

    def __str__(self) -> str:
        lines = [str(Line(*row)) for row in self.rows()]
        return indent(_with_directives(lines, self.directives) if self.directives else lines)


class ProgramCache:
    """The programs under a folder such as `programs/oeis`, each read once until `clear`."""

    def __init__(self, path: AnyPath) -> None:
        self._folder = Path(path)
        self._programs: dict[int, Program] = {}

    def path(self, id: int) -> str:
        """Give the path of a sequence's program, such as `000/A000045.asm` in the folder."""
        return f"{self._folder}{os.sep}{id // 1000:03}{os.sep}A{id:06}.asm"

    def get(self, id: int) -> Program:
        if id not in self._programs:
            path = self.path(id)
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each file is slow)
                data = file.read()
            try:
                self._programs[id] = Program(data.decode("utf-8-sig"))
            except (LodaSyntaxError, UnicodeDecodeError) as error:
                raise LodaSyntaxError(f"{path}, {error}") from None
        return self._programs[id]

    def all_ids(self) -> list[int]:
        """List the ids of all the programs in the folder, in ascending order."""
        folders = filter(Path.is_dir, self._folder.iterdir())
        names = (name for folder in folders for name in os.listdir(folder))  # noqa: PTH208
        return sorted(int(match[1]) for match in map(_PROGRAM_FILE.fullmatch, names) if match)

    def clear(self) -> None:
        self._programs.clear()


# The functions of loda.ml.util


def program_to_tokens(program: Program) -> tuple[list[str], list[str]]:
    """Convert a program to three tokens for each operation: name, target and source.

    Args:
        program: The program. Its comments and directives have no tokens.

    Returns:
        The tokens, and the vocabulary: the distinct tokens in string order.

    >>> program_to_tokens(Program("lpb $0"))
    (['lpb', '$0', '1'], ['$0', '1', 'lpb'])
    """
    tokens = program.tokens()
    return tokens, sorted(set(tokens))


def tokens_to_operation(tokens: Sequence[Any], start: int) -> Operation | None:
    """Convert three successive tokens to an operation.

    Args:
        tokens: Tokens as `program_to_tokens` gives them.
        start: The index of the operation's name. Its target and source follow.

    Returns:
        The operation, or `None` if the tokens run out or do not form one.
    """
    try:
        name, target, source = tokens[start], tokens[start + 1], tokens[start + 2]
        if all(isinstance(token, str) for token in (name, target, source)):
            line = Line(name.lower(), read_operand(target), read_operand(source))
            return Operation.from_row(line) if line.name in _TYPES else None
    except (IndexError, LodaSyntaxError):
        pass
    return None


def tokens_to_program(
    tokens: Sequence[Any], *, skip_invalid: bool = False, allow_leftover: bool = True
) -> Program:
    """Convert tokens to a program, three at a time.

    Args:
        tokens: Tokens as `program_to_tokens` gives them.
        skip_invalid: Leave out a triple that is not an operation, instead of raising.
        allow_leftover: Ignore one or two tokens after the last triple, instead of raising.

    Raises:
        LodaSyntaxError: For a bad triple or left-over tokens, with their position.

    >>> print(tokens_to_program(["mov", "$1", "5", "add"]), end="")
    mov $1,5
    """
    whole = len(tokens) - len(tokens) % 3
    if whole < len(tokens) and not allow_leftover:
        raise LodaSyntaxError(f"token {whole}: {list(tokens[whole:])} is not a whole operation.")
    program = Program()
    for start in range(0, whole, 3):
        if operation := tokens_to_operation(tokens, start):
            program.operations.append(operation)
        elif not skip_invalid:
            raise LodaSyntaxError(
                f"token {start}: {list(tokens[start : start + 3])} is not an operation. "
                "Pass skip_invalid=True to leave such triples out."
            )
    return program


def append_nops(program: Program, num_nops: int) -> None:
    """Add nops to the end of a program.

    Args:
        program: The program, which is changed in place.
        num_nops: How many nops to add.
    """
    program.operations.extend(Operation() for _ in range(num_nops))


def split_sample(sample: Sample) -> tuple[Sample, Sample]:
    """Split a sample into a model's input and label.

    Args:
        sample: Anything that can be sliced, such as a list or a tensor of ids.

    Returns:
        All but the last item, and all but the first.
    """
    return sample[:-1], sample[1:]


def get_random_program_ids(program_cache: ProgramCache, num_programs: int = -1) -> list[int]:
    """Pick program ids at random, in the order that the global `random.shuffle` gives.

    Args:
        program_cache: The folder of programs to pick from.
        num_programs: The most ids to give. A negative number gives them all.
    """
    ids = program_cache.all_ids()
    random.shuffle(ids)
    return ids if num_programs < 0 else ids[:num_programs]


def merge_programs(
    program_cache: ProgramCache,
    program_ids: Iterable[int],
    num_ops_per_sample: int,
    num_nops_separator: int,
) -> tuple[Program, int, int]:
    """Join programs into one, to be cut into training samples.

    The result is padded with nops so that its token count and the sample size have no common
    factor. Repeating it and cutting it into samples then starts one sample at every token.

    Args:
        program_cache: Where the programs are read from. It is cleared as they are read.
        program_ids: The programs to join, in order. Their own nops are left out.
        num_ops_per_sample: The operations in a sample. A sample has three tokens for each, and one
            more for the label.
        num_nops_separator: How many nops to put before each program.

    Returns:
        The merged program, the number of samples in it, and the number of tokens in a sample.

    Raises:
        ValueError: If `num_ops_per_sample` is negative.
    """
    if num_ops_per_sample < 0:
        raise CompatValueError(f"num_ops_per_sample is {num_ops_per_sample}. Give 0 or more.")
    ids = list(program_ids)
    rows: list[OperationParts] = []
    for done, program_id in enumerate(track(ids, "Merging programs", len(ids)), start=1):
        rows += [_NOP] * num_nops_separator
        rows += [row for row in program_cache.get(program_id).rows() if row[0] != "nop"]
        if done % 1000 == 0:
            program_cache.clear()
    program_cache.clear()
    sample_size = 3 * num_ops_per_sample + 1
    goals = (num_ops_per_sample, 2 * num_ops_per_sample + 1)
    rows += [_NOP] * min((goal - len(rows)) % sample_size for goal in goals)
    return Program.from_rows(rows), 3 * len(rows), sample_size


# Parsing and printing


class _TokensByLine(dict[str, tuple[str, ...]]):
    """A cache of each line's tokens.

    Real programs repeat a few thousand lines, and a hit here is cheaper than in `lru_cache`.
    """

    def __missing__(self, text: str) -> tuple[str, ...]:
        printed = _match_printed(text)
        name, target, source = printed.groups() if printed else read_line(text)[:3]
        tokens: tuple[str, ...] = ()
        if name in _TYPES:
            # One object for each common token makes sets of tokens quicker to build.
            tokens = intern(name), intern(target), source if len(source) > 3 else intern(source)
        elif name not in DIRECTIVES:
            raise LodaSyntaxError(f"{quoted(text)} is an operation that loda-python lacks.")
        if len(text) > _DIGITS_ALWAYS_READ:
            # Raise now for a number with more digits than `int` accepts.
            _operand_parts(target)
            _operand_parts(source)
        if len(self) >= 1 << 16:
            self.clear()
        self[text] = tokens
        return tokens


_tokens_of_line = _TokensByLine().__getitem__
"""Gives a line's tokens: three for an operation, and none for a directive."""


def _operation_parts(row: OperationParts) -> tuple[Operation.Type, Operand, Operand, str | None]:
    name, target, source, comment = row
    return _TYPES[name], Operand(*_operand_parts(target)), Operand(*_operand_parts(source)), comment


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


def _with_directives(lines: list[str], directives: dict[str, int]) -> list[str]:
    """Insert the directives after the opening comments, as loda-cpp does.

    Blank lines set them off, and any that are already there are reused.
    """
    heading = list(takewhile(lambda line: line.startswith(";"), lines))
    body = lines[len(heading) :]
    block = [f"#{name} {value}" for name, value in sorted(directives.items())]
    block = ["", *block, ""] if heading else [*block, ""]
    spare = len(list(takewhile(lambda line: not line, body[: block.count("")])))
    return heading + block + body[spare:]
