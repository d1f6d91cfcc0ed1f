"""Parsing CSV, TSV, spreadsheets, JSON and JSON Lines into rows.

A CSV or a sheet is a `Grid`: it does not say where its header is. That is the first row which holds
the name of the column of text.
"""

import csv
import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, dropwhile, islice
from typing import Any

from tokenloom.corpus import limits
from tokenloom.corpus.columns import Number, ReadSettings, key_of, quoted
from tokenloom.corpus.files import TABLE
from tokenloom.corpus.tables import ROWS_LOOKED_AT, FirstRows, Row, Table
from tokenloom.corpus.unpack import lines_in
from tokenloom.domains import DEFAULT_DOMAIN
from tokenloom.domains.domain import Skipped
from tokenloom.errors import Message, Option, TokenloomError

Cells = Sequence[str]

# Commas come last, since the cells of the others often hold them without quotes.
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\ud800"
"""A character that no decoded text holds, for reading a table of one column."""
_ESCAPED_QUOTE = re.compile(r'(?:^|\t)"(?=[^\t\n]*?(?:""|\\"))[^\t\r\n]*+(?<=")', re.MULTILINE)
"""A quoted cell with an escaped quote in it, which only a program that quotes would write."""
_NAME = re.compile(r"\w[\w .#/()-]{0,39}|")
_SENTENCE = re.compile(r"[^ ]* .*[.!]|.*。", re.DOTALL)
_CUT_OFF = "the file ends in the middle of this row. Fetch it again, or mend the row."
_OR_AS_TEXT = Message(
    " If it is no table, read it with ", Option("domain", DEFAULT_DOMAIN.name), "."
)

_parse_json = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None
).decode


class Grid(Table):
    """A CSV or a sheet. `lines` has each row's number and cells, and `unit` names that number."""

    def __init__(
        self,
        name: str,
        lines: Iterator[tuple[int, Cells]],
        unit: str,
        settings: ReadSettings,
        *options: str,
    ) -> None:
        filled = (line for line in lines if "".join(line[1]).strip())
        self.top, self.unit = list(islice(filled, ROWS_LOOKED_AT)), unit
        named = (at for at, (_, cells) in enumerate(self.top) if settings.text_names(cells))
        self.header_at = next(named, None) if settings.header else None
        super().__init__(name, self._rows(filled), settings, "header", *options)

    @property
    def first_names(self) -> list[str]:
        """The cells of the first row that is no title, or numbers if there is no header."""
        rows = [cells for _, cells in self.top]
        if not self.settings.header:
            width = max((at for row in rows for at, cell in enumerate(row, 1) if cell), default=0)
            return [str(number) for number in range(1, width + 1)]
        # A title is narrower than the table under it. pandas gives its index column no name.
        usual = Counter(map(_filled, rows)).most_common(1)
        full = (row for row in rows if _filled(row) + (not row[0] and len(row) > 1) >= usual[0][0])
        return [cell.strip() for cell in next(full, []) if cell.strip()]

    def first_rows(self, count: int) -> FirstRows:
        header = [] if self.header_at is None else self.top[self.header_at][1]
        columns = dict.fromkeys([*self.first_names, *self.settings.text_names(header)])
        return FirstRows(self.name, [list(cells) for _, cells in self.top[:count]], list(columns))

    def _rows(self, rest: Iterator[tuple[int, Cells]]) -> Iterator[Row | Skipped]:
        names, header, below = self.first_names, None, self.top
        if self.settings.header and self.top:
            at = self._checked_header()
            header, below = self.top[at][1], self.top[at + 1 :]
            names = [cell.strip() for cell in header]
            if at:
                where = f"{self.unit} {self.top[at][0]}"
                self.notes.append(f"The header is in {where}, and what is above it is left out.")
        for number, cells in chain(below, rest):
            place = f"{self.name}, {self.unit} {number}"
            if cells == header:
                yield Skipped(place, "It repeats the header.")
            elif any(cells[len(names) :]):
                yield Skipped(place, f"It has {len(cells)} cells, but the table has {len(names)}.")
            else:
                yield Row(place, dict(zip(names, chain(cells, [""] * len(names)), strict=False)))

    def _checked_header(self) -> int:
        """Give the header's position among the top rows, or ask if it is missing or in doubt."""
        at, column, no_header = self.header_at, self.settings.column, Option("header", False)
        if at is None:
            missing = f'"{column}"' if column else 'with a usual name, such as "text"'
            raise TokenloomError(
                f"has no column {missing}. Its first row has {quoted(self.first_names)}"
                ". Choose one with ",
                Option("column"),
                Message(". If that row is no header, use ", no_header, " and count from 1."),
                "" if TABLE.search(self.name) or self.unit != "line" else _OR_AS_TEXT,
                place=self.name,
            )
        number, cells = self.top[at]
        found = self.settings.text_names(cells)
        if len(found) > len({*map(key_of, found)}):
            raise TokenloomError(f'has two columns "{found[0]}". Rename one.', place=self.name)
        # A number is more likely a column's position, from a user who left out `header=False`.
        if (not column or column.isdigit()) and self._may_be_data(at):
            raise TokenloomError(
                f'has "{found[0]}" in {self.unit} {number}, which may be its header or just a row. '
                f"Its first row has {quoted(self.top[0][1])}. Name the column with ",
                Option("column"),
                Message(", or use ", no_header, "."),
                place=self.name,
            )
        return at

    def _may_be_data(self, at: int) -> bool:
        """Say whether a top row could be data that happens to hold a name such as "text".

        Titles are narrower than a header, or are one line set apart, and the rows below fit it.
        """
        (start, first), (number, cells) = self.top[0], self.top[at]
        is_set_apart = at == 1 and start + "".join(first).count("\n") < number - 1
        has_rows_above = any(_filled(row) >= _filled(cells) for _, row in self.top[:at])
        fitting = [len(row) >= len(cells) for _, row in self.top[at + 1 :]]
        return (
            (has_rows_above and not is_set_apart)
            or (at > 0 and 2 * sum(fitting) < len(fitting))
            or any(map(_SENTENCE.fullmatch, cells))
        )


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


# CSV and TSV


def read_delimited(name: str, blocks: Iterator[str], settings: ReadSettings) -> Grid:
    """Open a table of separated values, from blocks of whole lines."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
    # Excel takes a first line of "sep=;" as a hint. It is no row.
    start = re.sub(r'\A"?sep=.[",;\t]*(?=[\r\n])', "", "".join(islice(blocks, 2)))
    lines = list(lines_in([start]))
    dialect = _dialect(lines, settings)
    # Programs write TSV with no quoting at all, which shows when quotes do not parse.
    if dialect["delimiter"] == "\t" and not _ESCAPED_QUOTE.search(start):
        try:
            list(_parsed(name, [start], dialect))
        except TokenloomError:
            tabs = dropwhile(lambda count: not count, (x.count("\t") for x in lines if x.strip()))
            if len(set(tabs)) == 1:
                dialect["quoting"] = csv.QUOTE_NONE
    return Grid(name, _parsed(name, chain([start], blocks), dialect), "line", settings, "encoding")


def _dialect(lines: Sequence[str], settings: ReadSettings) -> dict[str, Any]:
    """Find the separator: the one that shows the header, or else the one that splits the rows."""
    parses = {
        separator: list(
            islice(filter(_filled, csv.reader(lines, delimiter=separator)), ROWS_LOOKED_AT)
        )
        for separator in _SEPARATORS
    }
    headers = [
        (at, -len(row), separator)
        for separator, rows in parses.items()
        for at, row in enumerate(rows)
        if settings.header and settings.text_names(row)
    ]
    if headers:
        at, _, separator = min(headers)
        later = parses[separator][at][1:]
        is_spaced = bool(later) and all(cell.startswith(" ") for cell in later)
        return {"delimiter": separator if later else _NO_SEPARATOR, "skipinitialspace": is_spaced}

    def regular_rows(separator: str) -> int:
        rows = parses[separator]
        if rows and len(rows[0]) == 1 and all(cell[:1] == " " for row in rows for cell in row[1:]):
            return 0  # These are the commas of prose.
        widths = Counter(len(row) for row in rows if len(row) > 1)
        most = max(widths.values(), default=0)
        return most if 2 * most > len(rows) or widths.total() == len(rows) else 0

    best = max(_SEPARATORS, key=regular_rows)
    return {"delimiter": best if regular_rows(best) else _NO_SEPARATOR}


def _parsed(
    name: str, blocks: Iterable[str], dialect: dict[str, Any]
) -> Iterator[tuple[int, Cells]]:
    """Yield each row's first line number and its cells."""
    last, start, width, is_short = "", 1, 0, False
    reader = csv.reader(lines_in(last := block for block in blocks), strict=True, **dialect)
    try:
        for cells in reader:
            if reader.line_num > start and dialect["delimiter"] == "\t" and _holds_rows(cells):
                raise csv.Error("it joins several rows")
            yield start, cells
            is_short = len(cells) < width and _filled(cells) > 0
            start, width = reader.line_num + 1, len(cells)
    except csv.Error as error:
        raise TokenloomError(
            f"a quotation mark is out of place ({error}). "
            "Put the cell in quotes, and double each quote inside it.",
            place=name,
            line=start,
        ) from error
    if is_short and not last.endswith(("\n", "\r")):
        raise TokenloomError(_CUT_OFF, place=name, line=reader.line_num)


def _holds_rows(cells: Cells) -> bool:
    """Say whether a row of a TSV spans lines that each have the cells of a whole row."""
    widths = {line.count("\t") + 1 for line in "\t".join(cells).split("\n")}
    return len(cells) > 1 and widths == {len(cells)}


def header_of_text(start: str, settings: ReadSettings) -> Cells | None:
    r"""Give the header of a text that is laid out as a table, such as Excel saves as `.txt`.

    >>> header_of_text("id\treview\n1\tgood\n2\tbad\n", ReadSettings())
    ['id', 'review']
    >>> header_of_text("Content, form\nand style, too\nare all, he said\n", ReadSettings())
    """
    for separator in _SEPARATORS:
        if separator in start.partition("\n")[0]:
            with suppress(csv.Error):
                header, *rows = islice(csv.reader(io.StringIO(start), delimiter=separator), 5)
                are_names = _filled(header) > 1 and all(map(_NAME.fullmatch, header))
                is_likely = settings.text_names(header) or (separator == "\t" and len(rows) > 1)
                if are_names and is_likely and {*map(len, filter(None, rows))} == {len(header)}:
                    return header
    return None


# Spreadsheets


def read_workbook(name: str, data: bytes, settings: ReadSettings) -> Iterator[Grid | Skipped]:
    """Open each sheet of an Excel workbook that has cells. Formulas give their stored values."""
    # These are slow to import.
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils.escape import unescape
    from openpyxl.xml.constants import SHARED_STRINGS
    from openpyxl.xml.functions import iterparse

    def read_strings() -> None:
        # openpyxl's own way drops the escape that tells the text "_x000D_" from a return.
        if part := reader.package.find(SHARED_STRINGS):
            nodes = (node for _, node in iterparse(reader.archive.open(part.PartName[1:])))
            strings = (Text.from_tree(node) for node in nodes if node.tag.endswith("}si"))
            reader.shared_strings = [string.content for string in strings]

    def lines(sheet: Any) -> Iterator[tuple[int, Cells]]:
        sheet.reset_dimensions()  # Some programs state a size that is too small.
        with _reading_workbook(name):
            for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
                yield number, ["" if cell is None else unescape(str(cell)) for cell in row]

    with _reading_workbook(name), warnings.catch_warnings(action="ignore"):  # Those are on styles.
        reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True)
        unpacked = sum(entry.file_size for entry in reader.archive.infolist())
        limits.check_expansion(name, len(data), unpacked)
        reader.read_strings = read_strings
        reader.read()
        sheets = reader.wb.worksheets
        if len(sheets) + len(reader.wb.chartsheets) < len(reader.parser.sheets):
            raise ValueError("a sheet is missing.")
    grids = []
    for sheet in sheets:
        place = name if len(sheets) == 1 else f"{name}/{sheet.title}"
        if sheet.sheet_state != "visible":
            yield Skipped(place, "It is a hidden sheet.")
        elif (grid := Grid(place, lines(sheet), "row", settings)).top:
            grids.append(grid)
    if not grids:
        yield Skipped(name, "It has no rows.")
    has_text = any(grid.header_at is not None for grid in grids)
    for grid in grids:
        is_aside = has_text and grid.header_at is None
        yield Skipped(grid.name, "It lacks the other sheets' column of text.") if is_aside else grid


@contextmanager
def _reading_workbook(name: str) -> Iterator[None]:
    try:
        yield
    except (TokenloomError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise TokenloomError(f"is a damaged workbook: {error}", place=name) from error


# JSON and JSON Lines


def read_json(name: str, text: str, settings: ReadSettings) -> Iterator[Row | Skipped]:
    """Yield a row for each record of a JSON file."""
    try:
        value = _parse_json(text)
    except json.JSONDecodeError as error:
        # Datasets often give JSON Lines the ending .json.
        if text.strip() and _first_value(text) is None:
            raise TokenloomError(
                f"it is not JSON. {error.msg}.", place=name, line=error.lineno
            ) from error
        yield from read_json_lines(name, io.StringIO(text))
        return
    except RecursionError as error:
        raise TokenloomError("is nested too deeply to be a table.", place=name) from error
    for number, record in enumerate(_records(name, value, settings), start=1):
        yield row_of(f"{name}, item {number}", record)


def read_json_lines(name: str, lines: Iterable[str]) -> Iterator[Row | Skipped]:
    """Yield a row for each line of JSON. One that does not parse is skipped, unless it is cut."""
    for number, line in enumerate(lines, start=1):
        if line.strip():
            place = f"{name}, line {number}"
            try:
                yield row_of(place, _parse_json(line))
            except (ValueError, RecursionError) as error:
                if not line.endswith(("\n", "\r")):
                    raise TokenloomError(_CUT_OFF, place=name, line=number) from error
                why = getattr(error, "msg", "nested too deeply")
                yield Skipped(place, f"It is not JSON: {why}.")


def row_of(place: str, record: object) -> Row | Skipped:
    """Make a row of an object. A bare string becomes the column `text`."""
    if isinstance(record, dict):
        return Row(place, record)
    if isinstance(record, str) and not isinstance(record, Number):
        return Row(place, {"text": str(record)})
    return Skipped(place, "It is neither a string nor an object.")


def starts_as_json_lines(start: str, settings: ReadSettings) -> bool:
    """Say whether the first line of a text is an object with the column of text."""
    first = _first_value(start)
    return isinstance(first, dict) and bool(settings.text_names(first))


def _first_value(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return _parse_json(text.lstrip().partition("\n")[0])
    return None


def _records(name: str, value: object, settings: ReadSettings) -> list[Any]:
    """Find the records in parsed JSON: a list, a wrapped list, a set of columns, or one object."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    # pandas writes a column as an object from row numbers to cells.
    lists = {
        key: list(item.values()) if isinstance(item, dict) else item
        for key, item in value.items()
        if isinstance(item, list) or (isinstance(item, dict) and all(map(str.isdigit, item)))
    }
    wrapped = [key for key, items in lists.items() if items and isinstance(items[0], dict)]
    columns = {key: items for key, items in lists.items() if key not in wrapped}
    named = settings.text_names(value)
    inner = [key for key in wrapped if key not in named and settings.text_names(lists[key][0])]
    if named and inner and not settings.column:
        raise TokenloomError(
            f'has "{named[0]}" itself, and also in its list "{inner[0]}". Take its own with ',
            Option("column"),
            ", or save just that list.",
            place=name,
        )
    if not named and (places := inner or wrapped):
        if len(places) > 1:
            raise TokenloomError(f"has the lists {quoted(places)}. Save just one.", place=name)
        return lists[places[0]]
    if named[0] in columns if named else columns and len(columns) == len(value):
        length = len(columns[named[0]]) if named else max(map(len, columns.values()))
        whole = {key: items for key, items in columns.items() if len(items) == length}
        if named or whole == columns:
            return [dict(zip(whole, row, strict=True)) for row in zip(*whole.values(), strict=True)]
    return [value]
