"""Tables as CSV that a spreadsheet opens as they are meant."""

from __future__ import annotations

import csv
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# The apostrophe is here too, so that taking one off the front always gives the text back.
_NEEDS_APOSTROPHE = tuple("=+-@＝＋－＠'")


def to_csv(table: pd.DataFrame) -> bytes:
    """The table in UTF-8, with an apostrophe before any text that could run as a formula.

    >>> import pandas as pd
    >>> to_csv(pd.DataFrame({"text": ["=A1", "mov"], "n": [-1, 2]})).decode("utf-8-sig").split()
    ['"text","n"', '"\\'=A1",-1', '"mov",2']
    """
    safe = table.copy()
    for column in table.select_dtypes(exclude="number"):
        safe[column] = table[column].map(_as_text)
    # Quoted, a cell stays whole in a spreadsheet that also cuts at semicolons or tabs.
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    # Excel reads a file without a byte-order mark in the system's own encoding.
    return text.encode("utf-8-sig")


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(_NEEDS_APOSTROPHE):
        return f"'{cell}"
    return cell
