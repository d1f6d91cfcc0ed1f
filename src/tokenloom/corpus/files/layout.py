"""Working out from its first lines how a CSV was saved: separator, titles and header."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tokenloom.corpus.files.header import Cells, filled, find_header, is_named

_DIALECTS: tuple[dict[str, Any], ...] = (
    *({"delimiter": separator} for separator in ",;\t|"),
    # Programs write TSV with no quoting at all.
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
)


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


def find_layout(lines: Sequence[str], column: str | None) -> Layout:
    """`column` is the name of the column of text, if the user gave it."""
    best = max((_layout(lines, each, column) for each in _DIALECTS), key=lambda one: one.fit)
    if best.header and _is_spaced([best.header]):
        return _layout(lines, best.dialect | {"skipinitialspace": True}, column)
    return best


def _layout(lines: Sequence[str], dialect: dict[str, Any], column: str | None) -> Layout:
    read: list[Cells] = []
    unread = 0
    reader = csv.reader(lines, strict=True, **dialect)
    try:
        read.extend(reader)
    except csv.Error:
        # A cell may well run past the lines that are looked at, so the last one is no fault.
        unread = len(lines) - reader.line_num
    if not (rows := list(filter(filled, read))):
        return Layout(dialect, 0, None, 0, (0, 0))

    width = max(Counter(map(len, rows)).items(), key=lambda seen: (seen[1], seen[0]))[0]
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
        return Layout(dialect, titles, header, 1, (0.8 * regular + named, 0))
    if _is_spaced(table) and (titles or not header):
        return Layout(dialect, titles, header, width, (0, 0))  # These are the commas of prose.
    score = regular * (2 if header else 1) + named
    # Of two readings that fit alike, the one with fewer rows has let a stray quote swallow some.
    return Layout(dialect, titles, header, width, (score, len(table)))


def _is_spaced(rows: Iterable[Cells]) -> bool:
    """Whether a space follows every separator."""
    later = [cell for row in rows for cell in row[1:]]
    return bool(later) and all(cell.startswith(" ") for cell in later)
