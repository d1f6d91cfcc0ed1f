"""Rows of ids as Arrow lists, padded or not."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from tokenloom.tokenizer.encoded import Ids


def as_lists(values: NDArray[Any], offsets: Ids) -> Any:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


def padded(
    ids: Ids, lengths: Ids, length: int, pad_id: int, *, id_type: DTypeLike, mask_type: DTypeLike
) -> tuple[Any, Any]:
    """Rows that lie end to end in `ids`, each filled to `length` on the right, and their masks.

    >>> rows = padded(np.array([5, 6, 7]), np.array([1, 2]), 2, 0, id_type=int, mask_type=int)
    >>> [column.to_pylist() for column in rows]
    [[[5, 0], [6, 7]], [[1, 0], [1, 1]]]
    """
    mask = np.arange(length) < lengths[:, None]
    filled = np.full(mask.shape, pad_id, id_type)
    filled[mask] = ids
    offsets = np.arange(len(lengths) + 1) * length
    return as_lists(filled.ravel(), offsets), as_lists(mask.ravel().astype(mask_type), offsets)
