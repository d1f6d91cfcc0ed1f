"""A part: the Parquet file of one shard's rows, with its key and counts in the footer."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenloom.datasets.rows import DatasetRows, RowCounts, RowShape, as_lists, padded
from tokenloom.manifests import DATASET_FOOTER

ArrowTable = Any
"""A `pyarrow.Table`, for which the type checker has no stubs."""

IGNORED = -100
"""The label of an id that is not trained on, which PyTorch's and transformers' losses pass over."""

_PADDED_IDS_AT_A_TIME = 2_000_000
_STORED_UNLESS_EMPTY = ("conversations", "untrained_rows", "sizes")


class PartMetadata(NamedTuple):
    """The key and counts that a part stores in its Parquet footer.

    A dataset therefore needs no manifest, which Undertale would try to read as a shard.
    """

    key: str
    """A digest of the documents, the tokenizer and the options."""
    counts: RowCounts
    sizes: Mapping[str, int] = {}
    """In an index, the bytes of each file beside it that does not state its own length."""

    def as_footer(self) -> dict[bytes, str]:
        fields = {"key": self.key, **asdict(self.counts), "sizes": self.sizes}
        stored = {name: v for name, v in fields.items() if v or name not in _STORED_UNLESS_EMPTY}
        return {DATASET_FOOTER: json.dumps(stored)}


def read_part_metadata(path: Path) -> PartMetadata | None:
    """Read a part's footer. Give `None` if the file is missing, damaged or not one of ours."""
    try:
        with path.open("rb") as file:
            footer = json.loads(pq.read_metadata(file).metadata[DATASET_FOOTER])
        key, sizes = footer.pop("key"), dict(footer.pop("sizes", {}))
        return PartMetadata(key, RowCounts(**footer), sizes)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        return None


def part_file(
    rows: DatasetRows, shape: RowShape, key: str, arrange: Callable[[ArrowTable], ArrowTable]
) -> bytes:
    """Give the bytes of the Parquet file for one shard's rows, with the columns of `arrange`."""
    tables = map(arrange, _tables(rows, shape))
    first, sink = next(tables), pa.BufferOutputStream()
    with pq.ParquetWriter(sink, first.schema, compression="zstd", write_statistics=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
        writer.add_key_value_metadata(PartMetadata(key, rows.counts).as_footer())
    return bytes(sink.getvalue())


def _tables(rows: DatasetRows, shape: RowShape) -> Iterator[ArrowTable]:
    """Yield the rows as Arrow tables: one, or several if they are padded."""
    labels, length = rows.labels.to_arrow(), shape.max_length
    targets = None if rows.mask is None else np.where(rows.mask, rows.ids, IGNORED)
    if shape.pad_id is None or length is None:
        table = labels.append_column("input_ids", as_lists(rows.ids.astype(np.int32), rows.offsets))
        if targets is not None:
            table = table.append_column("labels", as_lists(targets.astype(np.int32), rows.offsets))
        yield table
        return
    # Padding can make short documents thousands of times larger, so it is done a little at a time.
    step = max(1, _PADDED_IDS_AT_A_TIME // length)
    for start in range(0, len(labels), step):
        offsets = rows.offsets[start : start + step + 1]
        span = slice(offsets[0], offsets[-1])
        fill = partial(
            padded, lengths=np.diff(offsets), length=length, id_type=np.int32, mask_type=np.int8
        )
        ids, mask = fill(rows.ids[span], pad_id=shape.pad_id)
        table = labels.slice(start, step)
        table = table.append_column("input_ids", ids).append_column("attention_mask", mask)
        if targets is not None:
            table = table.append_column("labels", fill(targets[span], pad_id=IGNORED)[0])
        yield table
