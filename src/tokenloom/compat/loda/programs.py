"""`Program`, and `ProgramCache`, which reads programs from a checkout."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from tokenloom.atomic import AnyPath
from tokenloom.compat.errors import CompatValueError
from tokenloom.compat.loda.operations import Operation, Row, read_row
from tokenloom.domains.loda.syntax import DIRECTIVES, Line, LodaSyntaxError, indent, read_program
from tokenloom.domains.loda.validity import first_flaw

_PROGRAM_FILE = re.compile(r"A([0-9]+)\.asm")


class Program:
    r"""A list of `operations`, one for each line, and the `directives`, which are not operations.

    >>> program = Program("#offset 1\nadd $0,2")
    >>> program.directives, program.operations
    ({'offset': 1}, [Operation('add $0,2')])
    """

    # Programs share immutable rows until someone asks for `operations`, so reading
    # and tokenizing build no objects, and a change to one program cannot reach another.
    _rows: Sequence[Row]
    _operations: list[Operation] | None
    directives: dict[str, int]

    def __init__(self, program_str: str | None = None) -> None:
        self.read(program_str or "")

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> Program:
        program = cls()
        program._rows = tuple(rows)
        return program

    def read(self, program_str: str) -> None:
        rows = read_program(program_str, read_row)
        self.directives = {}
        if "#" in program_str:
            operations = []
            for row in rows:
                if row[0] in DIRECTIVES:
                    self.directives[row[0][1:]] = int(row[1])
                else:
                    operations.append(row)
            rows = operations
        self._rows, self._operations = tuple(rows), None

    @property
    def operations(self) -> list[Operation]:
        if self._operations is None:
            self._operations = list(map(Operation.from_row, self._rows))
        return self._operations

    @operations.setter
    def operations(self, operations: list[Operation]) -> None:
        self._operations = operations

    def rows(self) -> Sequence[Row]:
        """The operations as they are now."""
        if self._operations is None:
            return self._rows
        return [operation.to_line() for operation in self._operations]

    def validate(self) -> None:
        """Raise a `ValueError` for a constant target, or for loops that do not pair up."""
        if flaw := first_flaw(map(Line._make, self.rows()), without_target=("nop", "lpe")):
            raise CompatValueError(flaw.reason)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Program):
            return NotImplemented
        return [row[:3] for row in self.rows()] == [row[:3] for row in other.rows()]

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
