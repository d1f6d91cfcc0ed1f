"""Splitting a disassembler's listing into functions, by the layout of its dialect's lines."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from tokenloom.domains.assembly.architectures import find_architecture
from tokenloom.domains.assembly.dialects import Dialect
from tokenloom.domains.assembly.functions import STUB_SECTION, unnamed
from tokenloom.domains.assembly.stripped import function_starts

_STUB = re.compile(r".*@plt(?:-0x[0-9a-f]+)?")
_LOCAL_HEADING = re.compile(r"\$[adtx](?:\..*|rv.*)?|\.L.*")
_RELOCATION = re.compile(
    r"(?:(?P<address>[0-9a-f]+): +)?(?P<kind>(?:R_|IMAGE_REL|\w+_RELOC_|DISP32|dir32)\w*)"
    r"[ \t]+(?P<symbol>.+?)(?:[-+]0x[0-9a-f]+)?[ \t]*$"
)
# In a stripped file objdump names code after its section or the next symbol, and gives the
# symbols that are left their versions.
_NO_NAME = re.compile(r"\.\w+|__text|.*[-+]0x[0-9a-f]+")
_VERSION = re.compile(r"@@?(?:Base|[A-Z][A-Za-z]*_[\w.]+)$")
# `objdump -D` also prints the tables and constants of a file as if they were instructions.
_DATA_SECTION = re.compile(
    r"""
    \. (?: interp | note | gnu | hash | dyn(?:sym|str|amic) | rel[ar]? | got
         | (?:s?ro|[prxiets])?data[12]? | [ts]?bss | eh_frame(?:_hdr)? | gcc_except_table
         | (?:preinit|init|fini)_array | comment | (?:gnu_)?debug\w* | ARM | rsrc | reloc
         | tm_clone_table )
    (?: [.$] (?!linkonce\.t) .* )?
    """,
    re.VERBOSE,
)


class Row(NamedTuple):
    """One instruction of a listing, or one item of data."""

    address: int | None
    code: str
    """The instruction's bytes in hexadecimal, as printed. Empty if the listing omits them."""
    text: str


class Relocation(NamedTuple):
    """A relocation that a listing shows."""

    address: int | None
    kind: str
    symbol: str


@dataclass
class ListedFile:
    """What a listing says about one program or object file. An archive has several."""

    name: str = ""
    file_format: str = ""
    defined: set[str] = field(default_factory=set)
    """The names of its functions and labels."""
    has_stubs: bool = False


@dataclass
class ListedFunction:
    """One function of a listing."""

    name: str
    file: ListedFile
    section: int = 0
    """A number that the functions of one section share."""
    rows: list[Row] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """The address of each label."""
    relocations: list[Relocation] = field(default_factory=list)
    after_strays: dict[int, str] = field(default_factory=dict)
    """The places of the rows that follow a line which the dialect does not know, with that line."""


class Stray(NamedTuple):
    """Lines in a row that are no part of a listing's dialect."""

    text: str
    line: int
    """The number of the first, from 1."""
    is_inside: bool
    """Whether they stand between two rows of a function."""


class DataSection(NamedTuple):
    """A section that was taken for data, and left out."""

    name: str


Part = ListedFunction | Stray | DataSection


def parse_listing(text: str, dialect: Dialect) -> list[Part]:
    """Split a listing into its parts, leaving out the stubs that jump into other libraries."""
    parser = _Parser()
    for line in dialect.lines(text):
        parser.add(line)
    parser.end_strays(is_inside=False)
    if not dialect.prints_whole_sections:
        return parser.parts
    parts: list[Part] = []
    for section, group in groupby(parser.parts, key=lambda part: getattr(part, "section", None)):
        same = list(group)
        functions = [part for part in same if isinstance(part, ListedFunction)]
        parts += _cut_if_stripped(functions) if section is not None else same
    return parts


class _Parser:
    """The state of a walk down a listing."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.file = ListedFile()
        self.function: ListedFunction | None = None
        self.name = ""
        self.section = self.ranges = 0
        self.is_left_out = False
        self.labels: list[str] = []
        self.strays: list[re.Match[str]] = []
        self.counted = (0, 1)
        """A position in the text, and the number of its line."""
        self.previous: str | None = None

    def add(self, line: re.Match[str]) -> None:
        kind = line.lastgroup
        if kind == "stray":
            self.strays.append(line)
        elif kind == "row":
            self._add_row(*line.group("address", "code", "text"))
            if not line["text"] and self.previous != "row":
                return
        elif kind == "relocation":
            if self.function and (found := _RELOCATION.search(line[0])):
                self._add_relocation(found, self.function)
        elif kind != "directive":
            self._add_marker(line.groupdict())
        self.previous = kind

    def _add_row(self, address: str | None, code: str | None, printed: str | None) -> None:
        function = self.function
        if not printed:
            if function and code and self.previous == "row":
                function.rows[-1] = function.rows[-1]._replace(
                    code=f"{function.rows[-1].code} {code}"
                )
            return
        row = Row(int(address, 16) if address else None, code or "", printed)
        if self.strays:
            if function:
                function.after_strays[len(function.rows)] = self.strays[0][0]
            self.end_strays(is_inside=function is not None)
        if self.is_left_out or _STUB.fullmatch(self.name):
            return
        if function is None:
            name = self.name or unnamed(row.address or 0)
            function = self.function = ListedFunction(name, self.file, self.section)
            self.file.defined.add(name)
            self.parts.append(function)
        if self.labels:
            function.labels |= dict.fromkeys(
                self.labels if row.address is not None else (), row.address or 0
            )
            self.file.defined.update(self.labels)
            self.labels = []
        function.rows.append(row)
        # With its widest output, objdump prints a relocation on its instruction's line.
        if ": R_" in printed and (found := _RELOCATION.search(printed)):
            function.rows[-1] = row._replace(text=printed[: found.start()])
            self._add_relocation(found, function)

    def _add_relocation(self, found: re.Match[str], function: ListedFunction) -> None:
        address = int(found["address"], 16) if found["address"] else None
        # Without addresses, the place of the row stands in.
        place = len(function.rows) - 1 if function.rows[-1].address is None else address
        function.relocations.append(Relocation(place, found["kind"], found["symbol"]))

    def _add_marker(self, found: dict[str, str | None]) -> None:
        name = found.get("name")
        if label := found.get("place") or (name and _LOCAL_HEADING.fullmatch(name) and name):
            self.labels.append(label)
        elif found["heading"] is not None:
            self._start(name or "")
            self.ranges = 0
        elif found["end"]:
            self._start("")
        elif file_format := found.get("format"):
            self._start("")
            self.file = ListedFile(found["file"] or "", file_format.strip())
            self.is_left_out = False
            self.section += 1
        elif section := found.get("section"):
            self._start("")
            self.is_left_out = bool(STUB_SECTION.fullmatch(section))
            self.file.has_stubs |= self.is_left_out
            self.section += 1
            if self.file.file_format != "binary" and _DATA_SECTION.fullmatch(section):
                self.parts.append(DataSection(section))
                self.is_left_out = True
        elif found.get("range"):
            self.ranges += 1
            if self.ranges == 2:
                self._start(f"{self.name}.cold")

    def _start(self, name: str) -> None:
        self.end_strays(is_inside=False)
        self.name, self.function = name, None

    def end_strays(self, *, is_inside: bool) -> None:
        if not self.strays:
            return
        text, start, end = self.strays[0].string, self.strays[0].start(), self.strays[-1].end()
        position, number = self.counted
        self.counted = start, number + text.count("\n", position, start)
        self.parts.append(Stray(text[start:end] + "\n", self.counted[1], is_inside))
        self.strays = []


def _cut_if_stripped(functions: list[ListedFunction]) -> list[ListedFunction]:
    """Find the functions in one section, if its headings show that it has lost its symbols."""
    rows = [row for function in functions for row in function.rows]
    addresses = [row.address for row in rows if row.address is not None]
    is_stripped = any(_NO_NAME.fullmatch(each.name) or "@@" in each.name for each in functions)
    if not is_stripped or len(addresses) < len(rows) or any(each.relocations for each in functions):
        return functions
    first = functions[0]
    after_strays: dict[int, str] = {}
    names, place = {}, 0
    for function in functions:
        if not _NO_NAME.fullmatch(function.name):
            names[place] = _VERSION.sub("", function.name)
        after_strays |= {place + row: line for row, line in function.after_strays.items()}
        place += len(function.rows)
    first.file.defined.update(names.values())
    architecture = find_architecture(first.file.file_format)
    has_delay_slots = bool(architecture and architecture.has_delay_slots)
    starts = function_starts(addresses, [row.text for row in rows], list(names), has_delay_slots)
    return [
        ListedFunction(
            names.get(start) or unnamed(addresses[start]),
            first.file,
            rows=rows[start:end],
            after_strays={
                row - start: line for row, line in after_strays.items() if start < row < end
            },
        )
        for start, end in pairwise([*starts, len(rows)])
    ]
