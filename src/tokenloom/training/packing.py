"""Columns of strings as the flat arrays that kernels take, and back."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


def pack(strings: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of all the strings, and the offsets that bound each.

    >>> pack(pl.Series(["ab", "é"]))
    (array([ 97,  98, 195, 169], dtype=uint8), array([0, 2, 4]))
    """
    _, offsets, data = strings.cast(pl.Binary).to_arrow().buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1)
    return np.frombuffer(data, np.uint8, bounds[-1]), bounds


def unpack(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> pl.Series:
    import pyarrow as pa

    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    return pl.Series(pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers))
