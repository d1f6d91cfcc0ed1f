"""Plain text: counts, amounts and metrics in words, and tables that are safe in a spreadsheet."""

from __future__ import annotations

import csv
import io
import math
from typing import TYPE_CHECKING

from tokenloom.errors import TokenloomError

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet formula can start with. The apostrophe is here too, so that taking one off
# the front of a cell always gives the text back.
_NEEDS_APOSTROPHE = tuple("=+-@＝＋－＠'")
_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767


def noun(count: int, singular: str) -> str:
    """Give the form of a noun that goes with a count."""
    return singular if count == 1 else f"{singular}s"


def counted(count: int, singular: str) -> str:
    """Write a count with its noun.

    >>> counted(1, "row"), counted(1200, "unknown token")
    ('1 row', '1,200 unknown tokens')
    """
    return f"{count:,} {noun(count, singular)}"


def rounded(number: float, digits: int = 2) -> int:
    """Keep a number's first digits.

    >>> rounded(9_031.4), rounded(9_031.4, 3)
    (9000, 9030)
    """
    return round(float(f"{number:.{digits}g}"))


def short_number(number: float) -> str:
    """Write a count as the sizes of models are written.

    >>> [short_number(each) for each in (393_216, 85_000_000, 1.5e9)]
    ['393k', '85M', '1.5B']
    """
    return _scaled(number, ("", "k", "M", "B", "T"))


def size_in_words(size: float) -> str:
    """Write a number of bytes with a decimal unit.

    >>> [size_in_words(size) for size in (999, 12_345, 140_000_000)]
    ['999 bytes', '12.3 kB', '140 MB']
    """
    return _scaled(size, (" bytes", " kB", " MB", " GB", " TB"))


def _scaled(number: float, units: tuple[str, ...]) -> str:
    """Write a number to three digits, with units that go up by thousands."""
    for unit in units[:-1]:
        if number < 999.5:
            return f"{number:.3g}{unit}"
        number /= 1000
    return f"{number:,.4g}{units[-1]}"


def format_metric(value: float | None, number_format: str) -> str:
    """Format a metric's value. A share is never rounded to 0% or 100%.

    >>> [format_metric(share, ".1%") for share in (1, 0.9999, 0.5, 0.0001, None)]
    ['100.0%', '>99.9%', '50.0%', '<0.1%', '–']
    """
    if value is None or math.isnan(value):
        return "–"
    if number_format == ".1%" and 0 < value < 1 and not 0.001 <= value <= 0.999:
        return "<0.1%" if value < 0.001 else ">99.9%"
    return format(value, number_format)


def to_csv(table: pd.DataFrame) -> bytes:
    """Give a table as CSV in UTF-8, with an apostrophe before text that could run as a formula.

    >>> import pandas as pd
    >>> to_csv(pd.DataFrame({"text": ["=A1", "mov"], "n": [-1, 2]})).decode("utf-8-sig").split()
    ['"text","n"', '"\\'=A1",-1', '"mov",2']
    """
    safe = table.copy()
    for column in table.select_dtypes(exclude="number"):
        safe[column] = table[column].map(_guard_against_formula)
    # Quoted, a cell stays whole in a spreadsheet that also cuts at semicolons or tabs.
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    # Excel reads a file without a byte-order mark in the system's own encoding.
    return text.encode("utf-8-sig")


def to_xlsx(table: pd.DataFrame) -> bytes:
    """Give a table as an Excel workbook. Text goes into text cells, so that `007` stays `007`."""
    import xlsxwriter  # Imported late, since only this needs it.

    rows = [list(table.columns), *table.astype(object).where(table.notna(), None).to_numpy()]
    lengths = (len(cell) for row in rows for cell in row if isinstance(cell, str))
    if len(rows) > _SHEET_ROWS or max(lengths) > _CELL_CHARACTERS:
        raise TokenloomError(
            f"A spreadsheet holds {_SHEET_ROWS:,} rows, with {_CELL_CHARACTERS:,} characters in a "
            "cell, and this table is larger. Take it as CSV."
        )
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for y, row in enumerate(rows):
            for x, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write(y, x, cell)
                elif cell.startswith("<r>"):
                    # XlsxWriter would take it for its own markup, unless it comes in parts.
                    sheet.write_rich_string(y, x, "<", "r", cell[2:])
                else:
                    sheet.write_string(y, x, cell)
    return file.getvalue()


def _guard_against_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(_NEEDS_APOSTROPHE):
        return f"'{cell}"
    return cell
