"""All ids in one array, for training from a memory map."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow.parquet as pq
from numpy.lib import format as npy

from tokenloom.datasets.dataset import RowCounts
from tokenloom.datasets.parts import Receipt

INDEX = "rows.parquet"
ARRAYS = ("tokens.npy", "offsets.npy")

_OFFSET = np.dtype("<i8")


def join_parts(parts: Sequence[Path], folder: Path, receipt: Receipt, vocab_size: int) -> None:
    smallest = np.min_scalar_type(vocab_size - 1).newbyteorder("<")
    schema = pq.read_schema(parts[0])
    labels = schema.remove(schema.get_field_index("input_ids")).remove_metadata()
    with (
        (folder / ARRAYS[0]).open("wb") as tokens,
        (folder / ARRAYS[1]).open("wb") as offsets,
        pq.ParquetWriter(folder / INDEX, labels, compression="zstd") as index,
    ):
        _start_array(tokens, smallest.str, receipt.counts.tokens)
        _start_array(offsets, _OFFSET.str, receipt.counts.rows + 1)
        offsets.write(bytes(_OFFSET.itemsize))
        written = 0
        for part in parts:
            with pq.ParquetFile(part) as file:
                table = file.read()
            lists = table["input_ids"].combine_chunks()
            tokens.write(lists.values.to_numpy().astype(smallest).tobytes())
            ends = lists.offsets.to_numpy()[1:] + np.int64(written)
            offsets.write(ends.astype(_OFFSET).tobytes())
            index.write_table(table.select(labels.names))
            written = int(ends[-1])
        index.add_key_value_metadata(receipt.as_footer())


def is_whole(array: Path, counts: RowCounts) -> bool:
    length = counts.tokens if array.name == ARRAYS[0] else counts.rows + 1
    try:
        return bool(np.load(array, mmap_mode="r").shape == (length,))
    except (OSError, ValueError, EOFError):
        return False


def _start_array(file: IO[bytes], dtype: str, length: int) -> None:
    npy.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": (length,)})
