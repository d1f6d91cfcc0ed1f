"""Reading tables into shards, a batch of rows at a time.

`read_table` picks the reader for a file. Parquet is read here, and `text_tables` parses CSV and
JSON. `columns` decides which column holds the documents. Tables and other files alike give their
shards as `ReadResult`s.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice
from typing import IO, Any, NamedTuple

import polars as pl

from tokenloom.corpus import limits
from tokenloom.corpus.cluster import stop_if_abandoned
from tokenloom.corpus.columns import (
    NESTED,
    PLACE,
    Columns,
    ReadSettings,
    RowBatch,
    TableRow,
    choose_columns,
    in_batches,
)
from tokenloom.corpus.files import File, Member, decoded, lines_of
from tokenloom.corpus.shard import SHARD_BYTES, Budget, Loader, PreparedRows, Shard, prepare_rows
from tokenloom.corpus.text_tables import read_delimited, read_json, read_json_lines
from tokenloom.domains.domain import Skipped
from tokenloom.errors import TokenloomError

_PARQUET_SIGNATURE = re.compile(rb"PAR1[\x00-\x1f]")
_NOT_IN_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[|\{\r?\n)")
_PREVIEW_FRAME_ROWS, _PREVIEW_FRAMES = 25, 8
_MOST_FRAMES_TO_PASS_OVER = 16
"""How many frames of a run of row groups another process may read again from the file.

To reach a frame it must decode all those before it, so later frames are sent as documents.
"""

_Rows = Iterator[TableRow | Skipped]


class FileInfo(NamedTuple):
    """A file that gave documents."""

    name: str
    domain: str
    explicit: bool
    columns: Columns | None = None
    """The columns that were chosen, if the file is a table."""


class ReadResult(NamedTuple):
    """What one step of reading gave: a shard, files read, skipped entries or notes, or several."""

    domain: str | None = None
    shard: Shard | None = None
    files: Sequence[FileInfo] = ()
    skipped: Sequence[Skipped] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _RowGroups:
    """Neighbouring row groups of a Parquet file, and how many rows to read at a time."""

    groups: range
    first_row: int
    rows_at_a_time: int


def read_table(file: File, member: Member, settings: ReadSettings) -> Iterator[ReadResult] | None:
    """Start reading a member as a table, or give `None` if it is not a table."""
    ending = member.name[member.name.rfind(".") :].lower()
    if _PARQUET_SIGNATURE.match(member.head) or ending == ".parquet":
        return _read_parquet(file, member, settings)
    if rows_of := TEXT_TABLES.get(ending):
        return read_batches(
            member.name, member.explicit, in_batches(rows_of(member, settings)), settings
        )
    return None


def read_batches(
    name: str, explicit: bool, batches: Iterable[RowBatch], settings: ReadSettings
) -> Iterator[ReadResult]:
    """Prepare the documents in batches of rows. The first rows decide which columns are used."""
    columns = None
    for rows, skipped in batches:
        if skipped:
            yield ReadResult(skipped=skipped)
        if len(rows):
            if not columns:
                columns = choose_columns(name, rows, settings)
                yield _file_result(name, explicit, columns)
            documents = columns.documents(name, rows)
            yield as_result(
                prepare_rows(documents, columns.domain, settings.preparation), columns.domain
            )
    if not columns:
        yield ReadResult(skipped=[Skipped(name, "It has no rows.")])


def as_result(rows: PreparedRows, domain: str, source: Loader | None = None) -> ReadResult:
    """Wrap prepared rows as a result, with a shard if any of the rows is usable."""
    shard = Shard.of(rows.documents, source) if len(rows.documents) else None
    return ReadResult(domain, shard, skipped=rows.skipped)


def spill(results: Iterable[ReadResult]) -> list[ReadResult]:
    """Collect results, moving documents to temporary files once the memory budget is spent."""
    budget, kept = Budget(), []
    for result in results:
        stop_if_abandoned()
        kept.append(result._replace(shard=result.shard and budget.keep_or_spill(result.shard)))
    return kept


def _file_result(name: str, explicit: bool, columns: Columns) -> ReadResult:
    """Make the result that records a table's file and its chosen columns."""
    return ReadResult(
        files=[FileInfo(name, columns.domain, explicit, columns)], notes=columns.notes
    )


# CSV and JSON


def _delimited(member: Member, settings: ReadSettings) -> _Rows:
    return read_delimited(member.name, lines_of(member, settings.encoding), settings.column)


def _json(member: Member, settings: ReadSettings) -> _Rows:
    data = member.whole(way_out="Save it as JSON Lines.")
    text = "".join(decoded(member.name, [data], settings.encoding))
    return read_json(member.name, text, settings.column)


def _json_lines(member: Member, settings: ReadSettings) -> _Rows:
    """Read JSON Lines, or plain JSON if the file starts as a list or an indented object does."""
    if _NOT_IN_LINES.match(member.head):
        return _json(member, settings)
    return read_json_lines(member.name, lines_of(member, settings.encoding))


TEXT_TABLES: dict[str, Callable[[Member, ReadSettings], _Rows]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}


# Parquet


def _read_parquet(file: File, member: Member, settings: ReadSettings) -> Iterator[ReadResult]:
    """Read a Parquet file. If it is a plain file on disk, other processes can reread its shards."""
    name = member.name
    is_the_file = name == file.name and member.stream.seekable()
    path = file.origin if is_the_file and isinstance(file.origin, str) else None
    with _open_parquet(name, path or io.BytesIO(member.whole())) as table:
        first = _first_parquet_rows(name, table)
        if not len(first):
            yield ReadResult(skipped=[Skipped(name, "It has no rows of text.")])
            return
        columns, size = choose_columns(name, first, settings), 0
        yield _file_result(name, member.explicit, columns)
        for row_groups in _row_groups(name, table, file.size, first):
            for number, documents in enumerate(_documents_in(name, table, row_groups, columns)):
                size += int(documents["text"].str.len_bytes().cast(pl.Int64).sum())
                limits.check_expansion(name, file.size, size)
                source: Loader | None = None
                if path and number < _MOST_FRAMES_TO_PASS_OVER:
                    source = partial(_read_again, name, path, row_groups, number, columns, settings)
                rows = prepare_rows(documents, columns.domain, settings.preparation)
                yield as_result(rows, columns.domain, source)


def _documents_in(
    name: str, table: object, row_groups: _RowGroups, columns: Columns
) -> Iterator[pl.DataFrame]:
    """Yield the documents in some row groups, reading only the columns that they need."""
    needed = sorted({columns.text, columns.name, columns.group or PLACE} - {PLACE})
    return (
        columns.documents(name, rows) for rows in _parquet_frames(name, table, row_groups, needed)
    )


def _read_again(
    name: str,
    path: str,
    row_groups: _RowGroups,
    number: int,
    columns: Columns,
    settings: ReadSettings,
) -> pl.DataFrame:
    """Read and prepare one shard's documents from the Parquet file again, in any process."""
    with _open_parquet(name, path) as table:
        documents = next(islice(_documents_in(name, table, row_groups, columns), number, None))
    return prepare_rows(documents, columns.domain, settings.preparation).documents


@contextmanager
def _open_parquet(name: str, source: IO[bytes] | str) -> Iterator[Any]:
    # pyarrow is slow to import, and only Parquet needs it.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise TokenloomError(f"is a damaged Parquet file: {error}", place=name) from error


def _first_parquet_rows(name: str, file: Any) -> pl.DataFrame:
    """Read the first rows of a Parquet file, for choosing its columns.

    Every column is present, but nested and binary ones hold only `NESTED`.
    """
    import pyarrow as pa  # Slow to import.

    plain = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    first: list[pl.DataFrame] = []
    for frame in _parquet_frames(
        name, file, _RowGroups(range(file.num_row_groups), 1, _PREVIEW_FRAME_ROWS), plain
    ):
        first.append(frame)
        if (
            len(first) == _PREVIEW_FRAMES
            or sum(one.estimated_size() for one in first) > SHARD_BYTES
        ):
            break
    if not first:
        return pl.DataFrame()
    rows = pl.concat(first)
    unread = [
        name for name in file.schema_arrow.names if rows.schema.get(name, pl.Binary) == pl.Binary
    ]
    return rows.with_columns(pl.lit(NESTED).alias(name) for name in unread)


def _row_groups(name: str, file: Any, packed: int, first: pl.DataFrame) -> Iterator[_RowGroups]:
    """Join neighbouring row groups into runs, to be read in frames of about a shard's size."""
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    limits.check_expansion(name, packed, sum(group.total_byte_size for group in groups))
    # Repeated values are stored once, so a group can be far larger than it says.
    bytes_per_row = first.estimated_size() / len(first)
    starts = [1, *(1 + end for end in accumulate(group.num_rows for group in groups))]
    start, size = 0, 0.0
    for end, group in enumerate(groups, start=1):
        size += max(group.total_byte_size, group.num_rows * bytes_per_row)
        if size > SHARD_BYTES or end == len(groups):
            rows, frames = starts[end] - starts[start], max(1, round(size / SHARD_BYTES))
            yield _RowGroups(range(start, end), starts[start], rows // frames + 1)
            start, size = end, 0


def _parquet_frames(
    name: str, file: Any, row_groups: _RowGroups, columns: list[str]
) -> Iterator[pl.DataFrame]:
    """Yield the rows of some row groups in frames, with a column for each row's place."""
    start = row_groups.first_row
    for batch in file.iter_batches(
        row_groups.rows_at_a_time, row_groups.groups, columns, use_threads=False
    ):
        batch.validate(full=True)
        numbers = pl.int_range(start, start + len(batch))
        place = pl.concat_str(pl.lit(f"{name}, row "), numbers).alias(PLACE)
        yield pl.DataFrame(batch).cast({pl.Categorical: pl.String}).with_columns(place)
        start += len(batch)
