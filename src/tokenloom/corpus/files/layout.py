"""Working out from its first lines how a CSV was saved: separator, titles and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tokenloom.corpus.files.columns import key_of

Cells = Sequence[str]

_DIALECTS: tuple[dict[str, Any], ...] = (
    *({"delimiter": separator} for separator in ",;\t|"),
    # Programs write TSV with no quoting at all.
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
)
_MOST_TITLES = 20
_NAME = re.compile(r"(?:\S{1,40} ?){1,5}+(?<![.!?。])|")
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*(?:[AP]M)?")


class Layout(NamedTuple):
    dialect: dict[str, Any]
    titles: int
    """Rows above the table, empty ones not counted."""
    header: Cells | None
    width: int
    fit: tuple[float, int]

    @property
    def names(self) -> list[str]:
        """A column with no name, or with that of an earlier one, is known by its number."""
        names: list[str] = []
        for number, cell in enumerate(map(str.strip, self.header or [""] * self.width), start=1):
            names.append(f"{cell} {number}".strip() if not cell or cell in names else cell)
        return names


def find_layout(lines: Sequence[str], wanted: set[str]) -> Layout:
    """`wanted` are names that mark a row as the header."""
    best = max((_layout(lines, each, wanted) for each in _DIALECTS), key=lambda one: one.fit)
    if best.header and _is_spaced([best.header]):
        return _layout(lines, best.dialect | {"skipinitialspace": True}, wanted)
    return best


def filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _layout(lines: Sequence[str], dialect: dict[str, Any], wanted: set[str]) -> Layout:
    rows: list[Cells] = []
    unread = 0
    reader = csv.reader(lines, strict=True, **dialect)
    try:
        rows.extend(filter(filled, reader))
    except csv.Error:
        # A cell may well run past the lines that are looked at, so the last one is no fault.
        unread = len(lines) - reader.line_num
    if not rows:
        return Layout(dialect, 0, None, 0, (0, 0))

    width = max(Counter(map(len, rows)).items(), key=lambda seen: (seen[1], seen[0]))[0]
    titles = _titles(rows[:_MOST_TITLES], width, wanted)
    first, *others = table = rows[titles:]
    is_named = bool(wanted & set(map(key_of, first)))
    header = first if _is_header(first, others, is_named) else None
    width = len(header) if header else width

    regular = sum(len(row) == width for row in table) / (len(table) + unread)
    if width == 1:
        # One column fits any text, so real columns win unless they fit badly.
        return Layout(dialect, titles, header, 1, (0.8 * regular + 0.5 * is_named, 0))
    if _is_spaced(table) and (titles or not header):
        return Layout(dialect, titles, header, width, (0, 0))  # These are the commas of prose.
    score = regular * (2 if header else 1) + 0.5 * is_named
    # Of two readings that fit alike, the one with fewer rows has let a stray quote swallow some.
    return Layout(dialect, titles, header, width, (score, len(table)))


def _titles(top: Sequence[Cells], width: int, wanted: set[str]) -> int:
    """A title is narrower than the table under it."""
    full = max((filled(row) for row in top if len(row) == width), default=0)
    for at, row in enumerate(top):
        is_named = filled(row) >= min(2, full) and wanted & set(map(key_of, row))
        # pandas gives its index column no name.
        if is_named or filled(row) + (not row[0].strip()) >= full:
            return (
                at if is_named or _is_header(row, top[at + 1 :], False) else _lone_cells(top[:at])
            )
    return 0


def _lone_cells(rows: Sequence[Cells]) -> int:
    """With no header to mark the start, a row of several cells is data."""
    return next((at for at, row in enumerate(rows) if filled(row) > 1), len(rows))


def _is_header(row: Cells, below: Sequence[Cells], is_named: bool) -> bool:
    columns = [
        (
            cell.strip(),
            [other[at].strip() for other in below if len(other) == len(row) and other != row],
        )
        for at, cell in enumerate(row)
    ]
    if is_named and not _NUMBER_OR_DATE.fullmatch(columns[0][0]):
        return True
    if any(_NUMBER_OR_DATE.fullmatch(cell) for cell, _ in columns):
        return False
    if any(cell and _are_numbers(cells) for cell, cells in columns):
        return True
    return all(_NAME.fullmatch(cell) and not (cell and cell in cells) for cell, cells in columns)


def _are_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and all(map(_NUMBER_OR_DATE.fullmatch, cells))


def _is_spaced(rows: Iterable[Cells]) -> bool:
    """Whether a space follows every separator."""
    later = [cell for row in rows for cell in row[1:]]
    return bool(later) and all(cell.startswith(" ") for cell in later)
