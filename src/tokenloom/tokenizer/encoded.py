"""The ids of many texts."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.integer[Any]]


class Encoded(Sequence[Ids]):
    """An integer array for each text, and the same ids end to end.

    >>> encoded = Encoded([np.array([5, 6]), np.array([7])])
    >>> encoded.ids.tolist(), encoded.offsets.tolist()
    ([5, 6, 7], [0, 2, 3])
    """

    def __init__(self, arrays: list[Ids]) -> None:
        self._arrays = arrays

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        return np.concatenate([np.empty(0, np.int64), *self._arrays])

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Text `i` has `ids[offsets[i]:offsets[i + 1]]`."""
        return np.cumsum([0, *map(len, self._arrays)], dtype=np.int64)

    def __len__(self) -> int:
        return len(self._arrays)

    def __iter__(self) -> Iterator[Ids]:
        return iter(self._arrays)

    @overload
    def __getitem__(self, index: int) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> list[Ids]: ...
    def __getitem__(self, index: int | slice) -> Ids | list[Ids]:
        return self._arrays[index]

    def __repr__(self) -> str:
        return f"<Encoded: {len(self):,} texts, {self.offsets[-1]:,} tokens>"
