"""CSV and TSV as spreadsheets save them: any separator, with empty rows or a title above."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from tokenloom.corpus import limits
from tokenloom.corpus.files.columns import TEXT_COLUMNS, key_of
from tokenloom.corpus.files.rows import Row
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_LINES_LOOKED_AT = 2000
_ROWS_ABOVE_A_HEADER = 20
_DIALECTS: tuple[dict[str, Any], ...] = (
    *({"delimiter": separator} for separator in ",;\t|"),
    # Programs write TSV with no quoting at all.
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
)
_LIKE_A_NAME = re.compile(r"(?=.*[^\W\d])(?:[^\s]{1,40} ?){1,5}+(?<![.!?。])|")


class _Layout(NamedTuple):
    fit: tuple[bool, float, bool]
    """Whether a known column was found, how regular the rows are, and if there are columns."""
    dialect: dict[str, Any]
    header: list[str]
    rows_above: int
    """The rows before the data, empty ones not counted."""


def read_delimited(name: str, lines: Iterator[str], column: str | None) -> Iterator[Row | Skipped]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
    first = list(islice(lines, _LINES_LOOKED_AT))
    wanted = {key_of(column)} if column else set(TEXT_COLUMNS)
    layout = max((_layout(first, each, wanted) for each in _DIALECTS), key=lambda one: one.fit)

    reader = csv.reader(chain(first, lines), strict=True, **layout.dialect)
    width, start, seen = len(layout.header), 1, 0
    try:
        for cells in reader:
            place, start = f"{name}, line {start}", reader.line_num + 1
            seen += (is_filled := _is_filled(cells))
            if not is_filled or seen <= layout.rows_above:
                continue
            if any(cells[width:]):
                yield Skipped(place, f"It has {len(cells)} cells, but the header has {width}.")
            else:
                yield Row(place, {k: v or None for k, v in zip(layout.header, cells, strict=False)})
    except csv.Error as error:
        raise TokenloomError(
            f"{name}, line {start}: a quotation mark is out of place ({error}). "
            "Put the cell in quotes, and double each quote inside it."
        ) from error


def _is_filled(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _layout(lines: list[str], dialect: dict[str, Any], wanted: set[str]) -> _Layout:
    rows, unread = [], 0
    reader = csv.reader(lines, strict=True, **dialect)
    try:
        rows.extend(filter(_is_filled, reader))
    except csv.Error:
        unread = len(lines) - reader.line_num + 1
    if not rows:
        return _Layout((False, 0, False), dialect, [], 0)

    top = rows[:_ROWS_ABOVE_A_HEADER]
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    named = [at for at, row in enumerate(top) if wanted & set(map(key_of, row)) and _is_header(row)]
    full = max(map(_filled_cells, top))
    wide = [at for at, row in enumerate(top) if _filled_cells(row) >= max(full - 1, min(full, 2))]
    at = (named or wide)[0]
    header = rows[at] if named or _is_header(rows[at]) else None
    width = len(header) if header else usual
    regular = sum(len(row) == width for row in rows[at:]) / (len(rows) + unread)
    # One column fits any text, so real columns win unless they fit badly.
    fit = bool(named), regular if width > 1 or named else 0.8 * regular, width > 1
    return _Layout(fit, dialect, _distinct(header or [""] * width), at + bool(header))


def _filled_cells(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_header(row: Sequence[str]) -> bool:
    return all(_LIKE_A_NAME.fullmatch(cell.strip()) for cell in row)


def _distinct(header: Iterable[str]) -> list[str]:
    """A column with no name, or with that of an earlier one, is known by its number."""
    names: list[str] = []
    for number, cell in enumerate(map(str.strip, header), start=1):
        names.append(f"{cell} {number}".strip() if not cell or cell in names else cell)
    return names
