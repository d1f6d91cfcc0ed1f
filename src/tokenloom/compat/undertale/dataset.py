"""Reading one of Undertale's datasets: a Parquet file, or a folder of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

from tokenloom.errors import TokenloomError

REQUIRED_COLUMNS = ("id", "name", "disassembly")


class SchemaError(TokenloomError):
    """A dataset lacks a column, or has the wrong thing in one."""


class NotParquetError(TokenloomError, pa.ArrowInvalid):  # type: ignore[misc]
    pass


class Dataset:
    """Its rows in batches, with text as `large_string`, as Undertale writes it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reading():
            self._files = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
            self.rows: int = self._files.count_rows()
        fields = {field.name: field.type for field in self._files.schema}
        for name in REQUIRED_COLUMNS:
            if name not in fields:
                raise SchemaError(
                    f'{path} has no column "{name}". It needs {", ".join(REQUIRED_COLUMNS)}.'
                )
            if self.rows and not _is_text(fields[name]):
                raise SchemaError(f'"{name}" in {path} holds {fields[name]}, and must hold text.')
        self.schema = pa.schema(
            (name, pa.large_string() if name in REQUIRED_COLUMNS or _is_text(kind) else kind)
            for name, kind in fields.items()
            if not name.startswith("__index_level_")  # pandas' row numbers are not a column.
        )

    def batches(self, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(map(self.schema.field, columns))
        with self._reading():
            for batch in self._files.to_batches(columns, batch_size=rows):
                if empty := [name for name in REQUIRED_COLUMNS if batch[name].null_count]:
                    raise SchemaError(f'"{empty[0]}" in {self._path} has rows with no value.')
                if len(batch):
                    yield batch.cast(schema)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise NotParquetError(f"{self._path} cannot be read as Parquet: {error}") from error


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind in (pa.string(), pa.large_string(), pa.string_view())
