"""Which row of a CSV names its columns. In doubt a row is data, since then nothing is lost."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from tokenloom.corpus.files.columns import TEXT_COLUMNS, key_of

Cells = Sequence[str]

_MOST_TITLES = 20
_ROWS_COMPARED = 200
_NAME = re.compile(r"(?:\S{1,40} ?){1,5}+(?<![.!?。])|")
_SENTENCE = re.compile(r".* .*[.!]|.*。", re.DOTALL)
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*(?:[AP]M)?")
_DIGITS = re.compile(r"\d+")


def filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def is_named(row: Cells, column: str | None) -> bool:
    """Whether it holds the name that was asked for, or else a usual name for a column of text."""
    return not {*map(key_of, row)}.isdisjoint([key_of(column)] if column else TEXT_COLUMNS)


def find_header(read: Sequence[Cells], width: int, column: str | None) -> int | None:
    """How many rows that are not empty stand above the header, if there is one.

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


def _is_header(row: Cells, below: Sequence[Cells], *, named: bool) -> bool:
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
    """But for its numbers, as A000045 is one of a column of such ids."""
    return bool(cell) and _DIGITS.sub("0", cell) in {_DIGITS.sub("0", other) for other in cells}


def _stands_out(name: str, cells: Sequence[str]) -> bool:
    """It is much shorter than they are, one word over phrases, or not among their few labels."""
    if not (cells := list(filter(None, cells))):
        return True
    are_phrases = 2 * sum(" " in cell for cell in cells) > len(cells)
    return (
        2 * len(name) <= median(map(len, cells))
        or (are_phrases and " " not in name)
        or 2 * len(set(cells)) <= len(cells)
    )
