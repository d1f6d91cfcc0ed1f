"""Parsing CSV, TSV, JSON and JSON Lines into rows.

A CSV states neither its separator nor whether it has a header, so both are inferred from its first
lines. A JSON file can hold its records in several shapes, which `_records` tells apart.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from statistics import median
from typing import Any, NamedTuple

from tokenloom.corpus import limits
from tokenloom.corpus.columns import NESTED, TableRow, key_of, text_columns
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError, is_unicode

Cells = Sequence[str]

_LINES_LOOKED_AT = 5000
_DIALECTS: tuple[dict[str, Any], ...] = (
    *({"delimiter": separator} for separator in ",;\t|"),
    # Programs write TSV with no quoting at all.
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
)

# For finding a CSV's header.
_MOST_TITLES = 20
_ROWS_COMPARED = 200
_NAME = re.compile(r"(?:\S{1,40} ?){1,5}+(?<![.!?。])|")
_SENTENCE = re.compile(r".* .*[.!]|.*。", re.DOTALL)
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*(?:[AP]M)?")
_DIGITS = re.compile(r"\d+")

# Numbers stay as they are written, as they do in a CSV.
_parse_json = json.JSONDecoder(parse_int=str, parse_float=str).decode


class CsvLayout(NamedTuple):
    """One way to read a CSV: its dialect, its header, and how well they fit the first lines."""

    dialect: dict[str, Any]
    titles: int
    """How many rows stand above the table, not counting empty ones."""
    header: Cells | None
    width: int
    fit: tuple[float, int]
    """A score, and a count of rows to break ties. The layout with the highest fit wins."""

    @property
    def names(self) -> list[str]:
        """The column names. A column with no name, or a repeated one, is known by its number."""
        names: list[str] = []
        for number, cell in enumerate(map(str.strip, self.header or [""] * self.width), start=1):
            names.append(f"{cell} {number}".strip() if not cell or cell in names else cell)
        return names


# CSV and TSV


def read_delimited(
    name: str, lines: Iterator[str], column: str | None
) -> Iterator[TableRow | Skipped]:
    """Yield the rows of a CSV or TSV. `column` is the column of text, if the user named it."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
    first = list(islice(lines, _LINES_LOOKED_AT))
    layout = find_layout(first, column)
    names, width, start = layout.names, layout.width, 1
    above = layout.titles + bool(layout.header)

    # The first lines tell whether a TSV is quoted only if they hold a quote.
    may_be_unquoted = layout.dialect == {"delimiter": "\t"} and '"' not in "".join(first)

    reader = csv.reader(chain(first, lines), strict=True, **layout.dialect)
    try:
        for cells in reader:
            if may_be_unquoted and _holds_rows(cells):
                raise csv.Error("it joins several rows")
            place, start = f"{name}, line {start}", reader.line_num + 1
            if not "".join(cells).strip():
                continue
            if above:
                above -= 1
            elif cells == layout.header:
                yield Skipped(place, "It repeats the header.")
            elif any(cells[width:]):
                yield Skipped(place, f"It has {len(cells)} cells, but the table has {width}.")
            else:
                yield TableRow(place, dict(zip(names, cells, strict=False)))
    except csv.Error as error:
        raise TokenloomError(
            f"a quotation mark is out of place ({error}). "
            "Put the cell in quotes, and double each quote inside it.",
            place=name,
            line=start,
        ) from error


def find_layout(lines: Sequence[str], column: str | None) -> CsvLayout:
    """Find the layout that best fits the first lines of a CSV.

    `column` is the name of the column of text, if the user gave it.
    """
    best = max((_layout(lines, each, column) for each in _DIALECTS), key=lambda one: one.fit)
    if best.header and _is_spaced([best.header]):
        return _layout(lines, best.dialect | {"skipinitialspace": True}, column)
    return best


def _layout(lines: Sequence[str], dialect: dict[str, Any], column: str | None) -> CsvLayout:
    """Parse the lines in one dialect, find their header, and score the fit."""
    read: list[Cells] = []
    unread = 0
    reader = csv.reader(lines, strict=True, **dialect)
    try:
        read.extend(reader)
    except csv.Error:
        # A cell may well run past the lines that are looked at, so the last one is no fault.
        unread = len(lines) - reader.line_num
    if not (rows := list(filter(filled, read))):
        return CsvLayout(dialect, 0, None, 0, (0, 0))

    width = max(Counter(map(len, rows)).items(), key=lambda item: (item[1], item[0]))[0]
    above = find_header(read, width, column)
    titles, header = (0, None) if above is None else (above, rows[above])
    table = rows[titles:]
    width = len(header) if header else width
    named = 0.5 * bool(header and is_named(header, column))

    # Some programs leave out the empty cells at the end of a row, and others add one.
    fitting = (
        len(row) == width or (header and len(row) > 1 and not any(row[width:])) for row in table
    )
    regular = sum(map(bool, fitting)) / (len(table) + unread)
    if width == 1:
        # One column fits any text, so real columns win unless they fit badly.
        return CsvLayout(dialect, titles, header, 1, (0.8 * regular + named, 0))
    if _is_spaced(table) and (titles or not header):
        return CsvLayout(dialect, titles, header, width, (0, 0))  # These are the commas of prose.
    score = regular * (2 if header else 1) + named
    # Of two layouts that fit alike, the one with fewer rows has let a stray quote swallow some.
    return CsvLayout(dialect, titles, header, width, (score, len(table)))


def _holds_rows(cells: list[str]) -> bool:
    """Say whether a row of a TSV spans lines that each have the cells of a whole row."""
    lines = "\t".join(cells).split("\n")
    widths = {len(line.split("\t")) for line in lines}
    return len(lines) > 1 and len(cells) > 1 and widths == {len(cells)}


def _is_spaced(rows: Iterable[Cells]) -> bool:
    """Say whether a space follows every separator."""
    later = [cell for row in rows for cell in row[1:]]
    return bool(later) and all(cell.startswith(" ") for cell in later)


# Finding a CSV's header


def find_header(read: Sequence[Cells], width: int, column: str | None) -> int | None:
    """Count the non-empty rows above the header, or give `None` if there is no header.

    >>> find_header([["Notes"], [], ["id", "body"], ["1", "warp"]], 2, None)
    1
    >>> find_header([["good cloth"], ["bad dye"]], 1, None)
    """
    marked = [(row, not filled(above)) for above, row in pairwise([[], *read]) if filled(row)]
    rows = [row for row, _ in marked]
    top = rows[:_MOST_TITLES]
    full = max((filled(row) for row in top if len(row) == width), default=0)
    named = [
        at for at, row in enumerate(top) if filled(row) >= min(2, full) and is_named(row, column)
    ]
    if column and named:
        return named[0]

    # A title is narrower than the table under it. pandas gives its index column no name.
    wide = (at for at, row in enumerate(top) if filled(row) + (not row[0].strip()) >= full)
    first = min([next(wide, 0), *named])
    for at in named:
        # "text" may as well be a cell of the table, unless the rows above are set apart.
        are_remarks = all(row[0].startswith("#") for row in rows[:at])
        is_set_apart = marked[at][1] or are_remarks or (width, at) == (1, 1)
        if at == first or (is_set_apart and all(map(_NAME.fullmatch, rows[at]))):
            return at if _is_header(rows[at], rows[at + 1 :], named=True) else None
    return first if _is_header(rows[first], rows[first + 1 :], named=False) else None


def filled(cells: Cells) -> int:
    """Count the cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def is_named(row: Cells, column: str | None) -> bool:
    """Say whether a row holds the name `column`, or without one a usual name for a text column."""
    return not {*map(key_of, row)}.isdisjoint([key_of(column)] if column else text_columns())


def _is_header(row: Cells, below: Sequence[Cells], *, named: bool) -> bool:
    """Say whether a row looks like column names, compared with the rows below it.

    `named` says that the row holds the name of the column of text.
    """
    others = [other for other in below[:_ROWS_COMPARED] if other != row]
    columns = [
        (cell.strip(), [other[at].strip() for other in others if len(other) > at])
        for at, cell in enumerate(row)
    ]
    names = [cell for cell, _ in columns if cell]
    if names == [str(number) for number in range(len(names))]:
        return True  # As pandas writes columns that have no names.
    if any(map(_NUMBER_OR_DATE.fullmatch, names[:1] if named else names)):
        return False
    if any(cell and _are_numbers(cells) for cell, cells in columns):
        return True
    if named:
        return not any(map(_SENTENCE.fullmatch, names))
    if not all(_NAME.fullmatch(cell) and not _is_one_of(cell, cells) for cell, cells in columns):
        return False
    return any(cell and _stands_out(cell, cells) for cell, cells in columns)


def _are_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and all(map(_NUMBER_OR_DATE.fullmatch, cells))


def _is_one_of(cell: str, cells: Sequence[str]) -> bool:
    """Say whether a cell equals one of `cells` but for its digits, as A000045 does among ids."""
    return bool(cell) and _DIGITS.sub("0", cell) in {_DIGITS.sub("0", other) for other in cells}


def _stands_out(name: str, cells: Sequence[str]) -> bool:
    """Say whether a name is unlike the cells below it.

    It is if it is much shorter, is one word above phrases, or stands above a few repeated labels.
    """
    if not (cells := list(filter(None, cells))):
        return True
    are_phrases = 2 * sum(" " in cell for cell in cells) > len(cells)
    return (
        2 * len(name) <= median(map(len, cells))
        or (are_phrases and " " not in name)
        or 2 * len(set(cells)) <= len(cells)
    )


# JSON and JSON Lines


def read_json(name: str, text: str, column: str | None) -> Iterator[TableRow | Skipped]:
    """Yield a row for each record of a JSON file."""
    try:
        value = _parse_json(text)
    except json.JSONDecodeError as error:
        # Datasets often give JSON Lines the ending .json.
        first = text[: error.pos].strip()
        if "\n" not in first and _is_json(first):
            yield from read_json_lines(name, text.split("\n"))
            return
        raise TokenloomError(
            f"it is not JSON. {error.msg}.", place=name, line=error.lineno
        ) from error
    except RecursionError as error:
        raise TokenloomError(
            "is nested too deeply to be a list of documents.", place=name
        ) from error
    for number, record in enumerate(_records(name, value, column), start=1):
        yield _row(f"{name}, item {number}", record)


def read_json_lines(name: str, lines: Iterable[str]) -> Iterator[TableRow | Skipped]:
    """Yield a row for each line of JSON. A line that does not parse is skipped."""
    for number, line in enumerate(lines, start=1):
        if line.strip():
            place = f"{name}, line {number}"
            try:
                yield _row(place, _parse_json(line))
            except (ValueError, RecursionError) as error:
                yield Skipped(
                    place, f"It is not JSON: {getattr(error, 'msg', 'nested too deeply')}."
                )


def _is_json(text: str) -> bool:
    try:
        _parse_json(text)
    except ValueError:
        return False
    return True


def _records(name: str, value: object, column: str | None) -> list[Any]:
    """Find the records in parsed JSON: a list, one object, a wrapped list, or a set of columns."""
    if isinstance(value, list):
        return value
    fields = value if isinstance(value, dict) else {}
    columns = {key: items for key, items in fields.items() if isinstance(items, list)}
    if _is_one_record(fields, list(chain(*columns.values())), column):
        return [fields]
    if len(columns) == 1:
        [(key, items)] = columns.items()
        return [{key: item} if isinstance(item, str) else item for item in items]
    # pandas writes a column as an object from row numbers to cells.
    columns = columns or {
        key: list(cells.values())
        for key, cells in fields.items()
        if isinstance(cells, dict) and all(map(str.isdigit, cells))
    }
    is_flat = not any(isinstance(item, dict) for items in columns.values() for item in items)
    if is_flat and len(set(map(len, columns.values()))) == 1:
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, cells, strict=True)) for cells in rows]
    raise TokenloomError(
        "must hold one list, of strings or of objects with a text field.", place=name
    )


def _is_one_record(fields: dict[str, Any], listed: list[Any], column: str | None) -> bool:
    """Say whether an object is one document with lists such as tags, not a wrapper round many."""
    own = {key_of(key): item for key, item in fields.items() if isinstance(item, str)}
    if column and key_of(column) in own:
        return not any(isinstance(item, dict) and column in item for item in listed)
    usual = text_columns()
    if own.keys() & usual:
        # Its sentences or its entities may be listed too, but hold no more text than it does.
        records = (item for item in listed if isinstance(item, dict))
        inner = [item[key] for item in records for key in item if key_of(key) in usual]
        return 2 * _longest_string(fields) >= sum(map(_longest_string, inner))
    return _longest_string(fields) > sum(map(_longest_string, listed))


def _longest_string(item: object) -> int:
    values = item.values() if isinstance(item, dict) else [item]
    return max((len(value) for value in values if isinstance(value, str)), default=0)


def _row(place: str, record: object) -> TableRow | Skipped:
    """Convert a JSON record to a row. A bare string becomes the column `text`."""
    fields = {"text": record} if isinstance(record, str) else record
    if not isinstance(fields, dict):
        return Skipped(place, "It is neither a string nor an object.")
    cells = {key: _cell(value) for key, value in fields.items()}
    for text in filter(None, (*cells, *cells.values())):
        if not text.isascii() and not is_unicode(text):
            return Skipped(place, "It holds half of a surrogate pair, which is not a character.")
    return TableRow(place, cells)


def _cell(value: object) -> str | None:
    if isinstance(value, bool):
        return json.dumps(value)
    return value if value is None or isinstance(value, str) else NESTED
