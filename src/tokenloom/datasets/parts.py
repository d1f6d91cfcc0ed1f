"""One shard's rows as a Parquet file, which says in its footer what it was made from.

A dataset therefore needs no manifest, which Undertale would try to read as a shard.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenloom.datasets.dataset import RowCounts
from tokenloom.datasets.padding import as_lists, padded
from tokenloom.datasets.rows import Rows, Shape

Table = Any
"""An Arrow table."""

_FOOTER_KEY = b"tokenloom"
_PADDED_IDS_AT_A_TIME = 2_000_000


class Receipt(NamedTuple):
    key: str
    """A digest of the documents, the tokenizer and the options."""
    counts: RowCounts

    def as_footer(self) -> dict[bytes, str]:
        return {_FOOTER_KEY: json.dumps({"key": self.key, **asdict(self.counts)})}


def receipt_in(path: Path) -> Receipt | None:
    """None for a file that is missing, damaged or someone else's."""
    try:
        with path.open("rb") as file:
            facts = json.loads(pq.read_metadata(file).metadata[_FOOTER_KEY])
        return Receipt(facts.pop("key"), RowCounts(**facts))
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        return None


def part_file(rows: Rows, shape: Shape, key: str, arrange: Callable[[Table], Table]) -> bytes:
    tables = map(arrange, _tables(rows, shape))
    first, sink = next(tables), pa.BufferOutputStream()
    with pq.ParquetWriter(sink, first.schema, compression="zstd", write_statistics=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
        writer.add_key_value_metadata(Receipt(key, rows.counts).as_footer())
    return bytes(sink.getvalue())


def _tables(rows: Rows, shape: Shape) -> Iterator[Table]:
    labels = rows.labels.to_arrow()
    if shape.pad_id is None or shape.max_length is None:
        yield labels.append_column("input_ids", as_lists(rows.ids.astype(np.int32), rows.offsets))
        return
    # Padding can make short documents thousands of times larger, so it is done a little at a time.
    step = max(1, _PADDED_IDS_AT_A_TIME // shape.max_length)
    for start in range(0, len(labels), step):
        offsets = rows.offsets[start : start + step + 1]
        ids, mask = padded(
            rows.ids[offsets[0] : offsets[-1]],
            np.diff(offsets),
            shape.max_length,
            shape.pad_id,
            id_type=np.int32,
            mask_type=np.int8,
        )
        own = labels.slice(start, step)
        yield own.append_column("input_ids", ids).append_column("attention_mask", mask)
