"""The rows of a CSV or TSV."""

import csv
from collections.abc import Iterator
from itertools import chain, islice

from tokenloom.corpus import limits
from tokenloom.corpus.files.layout import find_layout
from tokenloom.corpus.files.rows import Row
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_LINES_LOOKED_AT = 5000


def read_delimited(name: str, lines: Iterator[str], column: str | None) -> Iterator[Row | Skipped]:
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
                yield Row(place, dict(zip(names, cells, strict=False)))
    except csv.Error as error:
        raise TokenloomError(
            f"{name}, line {start}: a quotation mark is out of place ({error}). "
            "Put the cell in quotes, and double each quote inside it."
        ) from error


def _holds_rows(cells: list[str]) -> bool:
    """Whether a row of a TSV spans lines that each have the cells of a whole row."""
    lines = "\t".join(cells).split("\n")
    widths = {len(line.split("\t")) for line in lines}
    return len(lines) > 1 and len(cells) > 1 and widths == {len(cells)}
