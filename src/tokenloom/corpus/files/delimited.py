"""The rows of a CSV or TSV."""

import csv
from collections.abc import Iterator
from itertools import chain, islice

from tokenloom.corpus import limits
from tokenloom.corpus.files.columns import TEXT_COLUMNS, key_of
from tokenloom.corpus.files.layout import find_layout
from tokenloom.corpus.files.rows import Row
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_LINES_LOOKED_AT = 5000


def read_delimited(name: str, lines: Iterator[str], column: str | None) -> Iterator[Row | Skipped]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
    first = list(islice(lines, _LINES_LOOKED_AT))
    layout = find_layout(first, {key_of(column)} if column else set(TEXT_COLUMNS))
    names, width, start = layout.names, layout.width, 1
    above = layout.titles + bool(layout.header)

    reader = csv.reader(chain(first, lines), strict=True, **layout.dialect)
    try:
        for cells in reader:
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
