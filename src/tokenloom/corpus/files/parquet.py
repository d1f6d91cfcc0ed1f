"""Parquet, a few megabytes of rows at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import IO, Any

import polars as pl

from tokenloom.corpus import limits
from tokenloom.corpus.files.rows import NESTED, PLACE
from tokenloom.corpus.shard import SHARD_BYTES
from tokenloom.errors import TokenloomError

SIGNATURE = re.compile(rb"PAR1[\x00-\x1f]")
_FIRST_STEP, _FIRST_STEPS = 25, 8


@dataclass(frozen=True)
class Run:
    """Neighbouring row groups, and how to read them."""

    groups: range
    first_row: int
    rows_at_a_time: int


@contextmanager
def opened(name: str, source: IO[bytes] | str) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise TokenloomError(f"{name} is a damaged Parquet file: {error}") from error


def first_rows(name: str, file: Any) -> pl.DataFrame:
    """With every column. Those that are nested are not read, and bytes are not kept."""
    import pyarrow as pa

    plain = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    first: list[pl.DataFrame] = []
    for frame in frames(name, file, Run(range(file.num_row_groups), 1, _FIRST_STEP), plain):
        first.append(frame)
        if len(first) == _FIRST_STEPS or sum(one.estimated_size() for one in first) > SHARD_BYTES:
            break
    if not first:
        return pl.DataFrame()
    rows = pl.concat(first)
    unread = [
        name for name in file.schema_arrow.names if rows.schema.get(name, pl.Binary) == pl.Binary
    ]
    return rows.with_columns(pl.lit(NESTED).alias(name) for name in unread)


def runs(name: str, file: Any, packed: int, first: pl.DataFrame) -> Iterator[Run]:
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    limits.check_expansion(name, packed, sum(group.total_byte_size for group in groups))
    # Repeated values are stored once, so a group can be far larger than it says.
    seen_per_row = first.estimated_size() / len(first)
    starts = [1, *(1 + end for end in accumulate(group.num_rows for group in groups))]
    start, size = 0, 0.0
    for end, group in enumerate(groups, start=1):
        size += max(group.total_byte_size, group.num_rows * seen_per_row)
        if size > SHARD_BYTES or end == len(groups):
            rows, parts = starts[end] - starts[start], max(1, round(size / SHARD_BYTES))
            yield Run(range(start, end), starts[start], rows // parts + 1)
            start, size = end, 0


def frames(name: str, file: Any, run: Run, columns: list[str]) -> Iterator[pl.DataFrame]:
    start = run.first_row
    for batch in file.iter_batches(run.rows_at_a_time, run.groups, columns, use_threads=False):
        batch.validate(full=True)
        numbers = pl.int_range(start, start + len(batch))
        place = pl.concat_str(pl.lit(f"{name}, row "), numbers).alias(PLACE)
        yield pl.DataFrame(batch).cast({pl.Categorical: pl.String}).with_columns(place)
        start += len(batch)
