"""Giving the groups of a mix their shares of the bytes, by a stable sample of each.

No document is repeated. So the group that is smallest for its share is taken whole, and it decides
how much is taken of the others.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus.shard import Shard, index_of, messages_of, where
from tokenloom.domains import domain_named

TOLERANCE = 0.01
"""By how much of its own size a group may miss its share."""
_PASSES = 8
_LONGEST_CHARACTER = 4


def take_shares(
    shards: Sequence[Shard], shares: Mapping[str, float], domains: Mapping[str, str], most: int
) -> tuple[Shard, ...]:
    """Keep up to `most` bytes in `shares`. A group with no text left is passed over."""
    groups = index_of(shards)["group"]
    own = {name: where(shards, groups == name) for name in shares}
    sizes = {name: sum(shard.bytes for shard in own[name]) for name in shares}
    total = min([most, *(size / shares[name] for name, size in sizes.items() if size)])
    return tuple(
        shard
        for name, share in shares.items()
        for shard in _take(own[name], total * share, may_cut=domain_named(domains[name]).is_prose)
    )


def _take(shards: Sequence[Shard], wanted: float, *, may_cut: bool) -> Iterator[Shard]:
    """Yield documents of about `wanted` bytes. If whole ones fall short, one more is cut."""
    index = index_of(shards)
    sizes = index["size"].to_numpy().astype(np.int64)
    if sizes.sum() <= wanted * (1 + TOLERANCE):
        yield from shards
        return
    order = np.argsort(index["hash"].to_numpy(), kind="stable")
    chosen = np.zeros(len(index), bool)
    chosen[order] = _fitting(sizes[order], wanted)
    lacking = wanted - sizes[chosen].sum()
    start = None
    if lacking > wanted * TOLERANCE:
        left = order[~chosen[order]]
        shortest = left[sizes[left].argmin()]
        if may_cut:
            (shard,) = where(shards, pl.Series(np.arange(len(index)) == shortest))
            start = _start_of(shard.load_whole(), int(lacking))
        chosen[shortest] = not start and (sizes[shortest] < 2 * lacking or not sizes[chosen].any())
    yield from where(shards, pl.Series(chosen))
    if start:
        yield start


def _fitting(sizes: NDArray[np.int64], room: float) -> NDArray[np.bool_]:
    """Mark the first documents that fit, passing over some that do not.

    >>> _fitting(np.array([4, 5, 9, 1]), 6).tolist()
    [True, False, False, True]
    """
    chosen = np.zeros(len(sizes), bool)
    for _ in range(_PASSES):
        left = room - sizes[chosen].sum()
        fits = ~chosen & (sizes <= left)
        chosen |= fits & ((sizes * fits).cumsum() <= left)
    return chosen


def _start_of(document: pl.DataFrame, size: int) -> Shard | None:
    """Cut a document down to `size` bytes, at a line end or a space if one is near."""
    if messages_of(document).count():
        return None
    text = document["text"][0].encode()[: max(size, _LONGEST_CHARACTER)].decode(errors="ignore")
    near = int(len(text) * (1 - TOLERANCE))
    text = text[: text.rfind("\n", near) + 1 or text.rfind(" ", near) + 1 or None]
    return Shard.of(document.with_columns(text=pl.lit(text))) if text else None
