"""Tables: rows of named cells, which become documents a batch at a time.

`Table` reads rows from any source. `ArrowTable` and `ParquetTable` take whole columns of strings
as they are, which is much faster. `text_tables` parses CSV, JSON and spreadsheets.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import accumulate, chain, islice
from typing import IO, Any, NamedTuple

import polars as pl

from tokenloom.corpus.columns import (
    Columns,
    ReadSettings,
    Record,
    choose_columns,
    columns_of_text,
    holds_text,
    messages_in,
    names_in,
    require_one_column,
    text_of,
)
from tokenloom.corpus.shard import COLUMNS, MESSAGES, SHARD_BYTES, Loader, cut_to_size
from tokenloom.domains.domain import Skipped
from tokenloom.errors import Option, TokenloomError, is_unicode

ROWS_LOOKED_AT = 200
"""How many of a table's first rows decide its header, columns and domain."""

_MOST_ROWS = 100_000
_FIRST_ROWS_AT_A_TIME = 25
_END_OF_ARROW_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_MOST_BATCHES_TO_PASS_OVER = 16
"""How many batches of a run of row groups another process may read again from the file.

To reach a batch it must decode all those before it, so later ones are sent as documents.
"""

RecordBatch = Any
"""A `pyarrow.RecordBatch` or `Table`. pyarrow has no stubs, and is imported late as it is slow."""


_Document = tuple[str, str, str | None, str | None]
"""A row's name, group, text and messages."""


class Row(NamedTuple):
    """One row of a table: where it is, for messages, and its cells."""

    place: str
    cells: Record


class Batch(NamedTuple):
    """The `name`, `group` and unprepared `text` of some rows, and the rows that gave none."""

    documents: pl.DataFrame
    skipped: Sequence[Skipped] = ()
    source: Loader | None = None
    """Reads the same documents from the file again, in any process."""


class FirstRows(NamedTuple):
    """The top of a table, from which a user can choose the column of text."""

    name: str
    rows: list[list[str]]
    """The cells as text, with the header and any titles above it."""
    columns: list[str]
    """The values that `column=` can take."""


class Table:
    """A table that is read a row at a time, and only once.

    `options` are the keywords of `read_corpus` that apply to its format, besides the columns.
    """

    stated_bytes = 0
    """The unpacked size that the file states, if it does."""

    def __init__(
        self, name: str, rows: Iterator[Row | Skipped], settings: ReadSettings, *options: str
    ) -> None:
        self.name, self.rows, self.settings = name, rows, settings
        self.options = ("column", "group_column", *options)
        self.notes: list[str] = []

    def first_rows(self, count: int) -> FirstRows:
        records = self._first_records
        names = names_in(records)
        cells = [[_shown(record.get(name)) for name in names] for record in records[:count]]
        return FirstRows(self.name, [names, *cells][:count], columns_of_text(records))

    def choose_columns(self) -> Columns | None:
        """Choose the columns by the first rows, or give `None` if there are none."""
        records = self._first_records
        return choose_columns(self.name, records, self.settings) if records else None

    def batches(self, columns: Columns) -> Iterator[Batch]:
        """Yield the documents in batches of about a shard's size."""
        documents: list[_Document] = []
        skipped: list[Skipped] = []
        size, seen = 0, set(names_in(self._first_records))
        for row in self.rows:
            if isinstance(row, Row) and not row.cells.keys() <= seen:
                self._refuse_a_second_text(columns, {*row.cells} - seen, row.cells)
                seen.update(row.cells)
            document = self._document(row, columns) if isinstance(row, Row) else row
            if isinstance(document, Skipped):
                skipped.append(document)
                continue
            documents.append(document)
            size += len(document[2] or "")
            if size > SHARD_BYTES or len(documents) == _MOST_ROWS:
                yield Batch(_frame(documents), skipped)
                documents, skipped, size = [], [], 0
        yield Batch(_frame(documents), skipped)

    @cached_property
    def _first_records(self) -> list[Record]:
        first: list[Row | Skipped] = []
        records, size = [], 0
        for row in islice(self.rows, ROWS_LOOKED_AT):
            first.append(row)
            if isinstance(row, Row):
                records.append(row.cells)
                size += sum(len(cell) for cell in row.cells.values() if isinstance(cell, Sized))
            if size > SHARD_BYTES:
                break
        self.rows = chain(first, self.rows)
        if first and not records:
            raise TokenloomError("has no readable row. {}: {}".format(*first[0]), place=self.name)
        return records

    def _refuse_a_second_text(self, columns: Columns, new: set[str], cells: Record) -> None:
        """Ask for the column if a later row brings a key that would have put it in doubt."""
        if not self.settings.column:
            is_usual = self.settings.text_names([columns.text])
            strings = [key for key in new if holds_text(cells[key]) and not is_usual]
            rivals = self.settings.text_names(new) or strings
            require_one_column(self.name, [columns.text, *sorted(rivals)])

    def _document(self, row: Row, columns: Columns) -> _Document | Skipped:
        place, cells = row
        if columns.text not in cells:
            return Skipped(place, f'It has no "{columns.text}".')
        try:
            text = text_of(cells[columns.text])
        except TypeError:
            raise TokenloomError(
                f'has lists, objects or bytes in "{columns.text}", and no string or conversation. '
                "Save the text as a column of strings, or choose another with ",
                Option("column"),
                ".",
                place=place,
            ) from None
        name = columns.name and _shown(cells.get(columns.name))
        group = columns.group and _shown(cells.get(columns.group)).strip()
        for part in (text, name, group):
            if part and not part.isascii() and not is_unicode(part):
                return Skipped(place, "It holds half of a surrogate pair, which is no character.")
        try:
            messages = messages_in(cells[columns.text])
        except TypeError as error:
            return Skipped(place, f"Its messages cannot be kept: {error}.")
        return name or place, group or self.name, text or None, messages


def _frame(documents: list[_Document]) -> pl.DataFrame:
    schema = {**COLUMNS, MESSAGES: pl.String()}
    frame = pl.DataFrame(list(zip(*documents, strict=True)), schema, orient="col")
    return frame if frame[MESSAGES].count() else frame.drop(MESSAGES)


def _shown(cell: object) -> str:
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)


# Arrow and Parquet


class ArrowTable(Table):
    """A table of Arrow's record batches, which `read` gives anew at each call."""

    def __init__(
        self, name: str, read: Callable[[], Iterable[RecordBatch]], settings: ReadSettings
    ) -> None:
        self.read = read
        records = (record for part in self._slices() for record in part.to_pylist())
        rows = (Row(f"{name}, row {number}", record) for number, record in enumerate(records, 1))
        super().__init__(name, rows, settings)

    def batches(self, columns: Columns) -> Iterator[Batch]:
        are_strings = any(type(row.get(columns.text)) is str for row in self._first_records)
        if not are_strings:
            return super().batches(columns)
        self.rows = iter(())  # This closes the file that gave the first rows.
        return self._whole_columns(columns)

    def _slices(self) -> Iterator[RecordBatch]:
        for batch in self.read():
            for start in range(0, len(batch), _FIRST_ROWS_AT_A_TIME):
                yield batch.slice(start, _FIRST_ROWS_AT_A_TIME)

    def _whole_columns(self, columns: Columns) -> Iterator[Batch]:
        waiting, first_row = COLUMNS.to_frame(), 1
        for batch in self.read():
            waiting = waiting.vstack(_documents_of(self.name, batch, first_row, columns))
            first_row += len(batch)
            if waiting["text"].str.len_bytes().cast(pl.Int64).sum() > SHARD_BYTES:
                yield from map(Batch, cut_to_size(waiting, SHARD_BYTES))
                waiting = COLUMNS.to_frame()
        yield Batch(waiting)


def arrow_batches(name: str, source: str | bytes) -> Iterator[RecordBatch]:
    """Yield the batches of an Arrow file, or of a stream such as `datasets` saves."""
    import pyarrow as pa

    opener = pa.OSFile if isinstance(source, str) else pa.BufferReader
    with _reading(name, "Arrow"), opener(source) as file:
        file.seek(max(0, file.size() - len(_END_OF_ARROW_STREAM)))
        end = file.read()
        file.seek(0)
        if end.endswith(b"ARROW1"):
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        elif end == _END_OF_ARROW_STREAM:
            batches = pa.ipc.open_stream(file)
        else:
            # pyarrow would take the batches that are there for the whole.
            raise ValueError("it is cut off.")
        for batch in batches:
            batch.validate(full=True)
            yield batch


class _RowGroups(NamedTuple):
    """Neighbouring row groups of a Parquet file, and how many rows to read at a time."""

    groups: range
    first_row: int
    rows_at_a_time: int


class ParquetTable(ArrowTable):
    """A Parquet file. If `source` is a path, other processes can read its batches again."""

    def __init__(self, name: str, source: str | IO[bytes], settings: ReadSettings) -> None:
        self.source = source
        with _open_parquet(name, source) as file:
            self.metadata = file.metadata
        self.groups = list(map(self.metadata.row_group, range(self.metadata.num_row_groups)))
        self.stated_bytes = sum(group.total_byte_size for group in self.groups)
        every = _RowGroups(range(len(self.groups)), 1, _FIRST_ROWS_AT_A_TIME)
        super().__init__(name, partial(_parquet_batches, name, source, every, None), settings)

    def _whole_columns(self, columns: Columns) -> Iterator[Batch]:
        for run in self._runs(columns):
            read = partial(_parquet_documents, self.name, self.source, run, columns)
            for number, documents in enumerate(read(self.metadata)):
                again = isinstance(self.source, str) and number < _MOST_BATCHES_TO_PASS_OVER
                yield Batch(documents, source=partial(_nth, read, number) if again else None)

    def _runs(self, columns: Columns) -> Iterator[_RowGroups]:
        """Join neighbouring row groups into runs, to be read in batches of about a shard's size."""
        groups, first = self.groups, self._first_records
        # Repeated values are stored once, so a group can be far larger than it says.
        bytes_per_row = sum(len(_shown(row[columns.text])) for row in first) / len(first)
        starts = [1, *(1 + end for end in accumulate(group.num_rows for group in groups))]
        start, size = 0, 0.0
        for end, group in enumerate(groups, start=1):
            size += max(group.total_byte_size, group.num_rows * bytes_per_row)
            if size > SHARD_BYTES or end == len(groups):
                rows, batches = starts[end] - starts[start], max(1, round(size / SHARD_BYTES))
                yield _RowGroups(range(start, end), starts[start], rows // batches + 1)
                start, size = end, 0


def _parquet_documents(
    name: str, source: str | IO[bytes], run: _RowGroups, columns: Columns, metadata: Any = None
) -> Iterator[pl.DataFrame]:
    needed = sorted({columns.text, *filter(None, [columns.name, columns.group])})
    first_row = run.first_row
    for batch in _parquet_batches(name, source, run, needed, metadata):
        yield _documents_of(name, batch, first_row, columns)
        first_row += len(batch)


def _nth(read: Callable[[], Iterator[pl.DataFrame]], number: int) -> pl.DataFrame:
    return next(islice(read(), number, None), COLUMNS.to_frame())


def _parquet_batches(
    name: str,
    source: str | IO[bytes],
    run: _RowGroups,
    columns: list[str] | None,
    metadata: Any = None,
) -> Iterator[RecordBatch]:
    with _open_parquet(name, source, metadata) as file:
        for batch in file.iter_batches(run.rows_at_a_time, run.groups, columns, use_threads=False):
            batch.validate(full=True)
            yield batch


def _documents_of(file: str, batch: RecordBatch, first_row: int, columns: Columns) -> pl.DataFrame:
    """Select the `name`, `group` and `text` of each row. The default group is `file`."""

    def cells(column: str | None) -> pl.Expr:
        return pl.lit(None if column is None else pl.Series(batch[column])).cast(pl.String)

    numbers = pl.int_range(first_row, first_row + len(batch))
    with _reading(file, "Arrow"):
        return pl.select(
            name=cells(columns.name).fill_null(pl.concat_str(pl.lit(f"{file}, row "), numbers)),
            group=cells(columns.group).str.strip_chars().fill_null(pl.lit(file)),
            text=cells(columns.text),
        )


@contextmanager
def _open_parquet(name: str, source: IO[bytes] | str, metadata: Any = None) -> Iterator[Any]:
    """Open a Parquet file. With its `metadata`, a long footer is not parsed again."""
    import pyarrow.parquet as pq

    options = {"pre_buffer": False, "buffer_size": 1 << 20, "page_checksum_verification": True}
    with _reading(name, "Parquet"), pq.ParquetFile(source, metadata=metadata, **options) as file:
        yield file


@contextmanager
def _reading(name: str, format: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, ValueError, KeyError, pl.exceptions.PolarsError) as error:
        raise TokenloomError(f"is a damaged {format} file: {error}", place=name) from error
