"""`Program`, and `ProgramCache`, which reads programs from a checkout."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import takewhile
from operator import iadd
from pathlib import Path

from tokenloom.atomic import AnyPath
from tokenloom.compat.errors import CompatValueError
from tokenloom.compat.loda.operations import Operation, Row, tokens_of_line
from tokenloom.domains.loda.syntax import (
    Line,
    LodaSyntaxError,
    indent,
    read_line,
    read_program,
    split_lines,
)
from tokenloom.domains.loda.validity import first_flaw

_PROGRAM_FILE = re.compile(r"A([0-9]+)\.asm")


class Program:
    r"""A list of `operations`, one for each line, and the `directives`, which are not operations.

    >>> program = Program("#offset 1\nadd $0,2")
    >>> program.directives, program.operations
    ({'offset': 1}, [Operation('add $0,2')])
    """

    # Until someone asks for `operations`, a program is only its text and its tokens. So reading
    # and tokenizing build no objects, and programs share nothing that can be changed.
    _operations: list[Operation] | None = None

    def __init__(self, program_str: str | None = None) -> None:
        self._text = program_str or ""
        self._tokens: list[str] = reduce(iadd, read_program(self._text, tokens_of_line), [])

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> Program:
        program = cls()
        program._tokens = [token for row in rows for token in row[:3]]
        program._comments = [row[3] for row in rows]
        return program

    def read(self, program_str: str) -> None:
        Program.__init__(self, program_str)
        for derived in ("_operations", "_comments", "directives"):
            vars(self).pop(derived, None)

    @cached_property
    def directives(self) -> dict[str, int]:
        lines = (read_line(line) for line in split_lines(self._text) if not tokens_of_line(line))
        return {line.name.removeprefix("#"): int(line.target) for line in lines}

    @cached_property
    def _comments(self) -> Sequence[str | None]:
        lines = filter(tokens_of_line, split_lines(self._text))
        return [read_line(line).comment if ";" in line else None for line in lines]

    @property
    def operations(self) -> list[Operation]:
        if self._operations is None:
            self._operations = list(map(Operation.from_row, self.rows()))
        return self._operations

    @operations.setter
    def operations(self, operations: list[Operation]) -> None:
        self._operations = operations

    def rows(self) -> Iterator[Row]:
        """The operations as they are now."""
        if self._operations is None:
            tokens = self._tokens
            return zip(tokens[::3], tokens[1::3], tokens[2::3], self._comments, strict=True)
        return (operation.to_line() for operation in self._operations)

    def tokens(self) -> list[str]:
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


def _with_directives(lines: list[str], directives: dict[str, int]) -> list[str]:
    """As loda-cpp places them. Blank lines that are already there set them off."""
    heading = list(takewhile(lambda line: line.startswith(";"), lines))
    body = lines[len(heading) :]
    block = [f"#{name} {value}" for name, value in sorted(directives.items())]
    block = ["", *block, ""] if heading else [*block, ""]
    spare = len(list(takewhile(lambda line: not line, body[: block.count("")])))
    return heading + block + body[spare:]


class ProgramCache:
    """The programs under a folder such as `programs/oeis`, each read once until `clear`."""

    def __init__(self, path: AnyPath) -> None:
        self._folder = Path(path)
        self._programs: dict[int, Program] = {}

    def path(self, id: int) -> str:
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
        folders = filter(Path.is_dir, self._folder.iterdir())
        names = (name for folder in folders for name in os.listdir(folder))  # noqa: PTH208
        return sorted(int(match[1]) for match in map(_PROGRAM_FILE.fullmatch, names) if match)

    def clear(self) -> None:
        self._programs.clear()
