"""Finding near-copies: the same function at another address, or the same page with another footer.

A document is taken as the set of its shingles: the 32 bytes from the start of each word or line or,
where its domain gives an outline, each run of six instructions in that.
Two documents are near-copies if their sizes are alike and two thirds of their shingles are common
to both. MinHash estimates that share from a small sketch of each. Only documents whose sketches
agree in a whole band are compared, so the work grows with the corpus and not with its square.
"""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray
from rensa import RMinHash

from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.shard import Shard, hashes, index_of
from tokenloom.domains import domain_named
from tokenloom.progress import track

_SHINGLE_BYTES = 32
_RUN = 6
_SKETCH_BYTES = 32
_LEAST_IN_COMMON = 2 / 3
_MOST_SIZE_RATIO = 1.5
_SHORT_BYTES = 96

_PADDING = b"\xff" * _SHINGLE_BYTES
"""Follows each document, so that no shingle reaches the next. The byte never occurs in UTF-8."""
_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64
)
"""Large odd numbers, which fold a shingle's four words into one."""

Rows = NDArray[np.int64]
"""Positions in a corpus's index."""
_Shingles = tuple[NDArray[np.uint64], NDArray[np.int64]]
"""The hashed shingles of some documents, and where each document's start."""


def find_near_copies(
    corpora: Sequence[Sequence[Shard]],
    domain: str,
    *,
    domains: Mapping[str, str] | None = None,
    within_groups: bool = False,
    executor: Executor | None = None,
) -> pl.DataFrame:
    """Mark all but one document of each set of near-copies.

    The one that is left is from the earliest corpus, and in it from the first group by name, so the
    order of files does not matter. With `within_groups`, only a group's own documents are compared.
    `domains` gives a mix's groups their own domains.

    Returns:
        The joined index of `corpora`, with the column `is_copy`. If the domain gives outlines, each
        `size` and `hash` is the outline's, so the whole result is the same under any preparation.
    """
    shards = [shard for corpus in corpora for shard in corpus]
    if not shards:
        return index_of(shards).with_columns(is_copy=False)
    index, sketches = _sketches(shards, domain, domains or {}, executor)
    lengths = [sum(len(shard.index) for shard in corpus) for corpus in corpora]
    index = index.with_columns(corpus=np.repeat(np.arange(len(corpora)), lengths))
    is_copy = np.zeros(len(index), bool)
    for rows, firsts in _buckets(index, sketches, ["group"] if within_groups else []):
        is_copy[_alike(index, sketches, rows, firsts)[0]] = True
    return index.select("group", "size", "hash", is_copy=pl.Series(is_copy))


def cluster_near_copies(
    shards: Sequence[Shard],
    domain: str,
    *,
    domains: Mapping[str, str] | None = None,
    together: pl.Series | None = None,
    executor: Executor | None = None,
) -> Rows:
    """Give each document the first row of all those that a chain of near-copies joins it to.

    Documents with the same label in `together`, such as translations, are joined too.
    """
    index, sketches = _sketches(shards, domain, domains or {}, executor)
    clusters = np.arange(len(index))
    for rows, firsts in _buckets(index.with_columns(corpus=0), sketches, []):
        # Two documents of a bucket can resemble each other and not its first, and both are kept.
        in_buckets = rows[np.sort(firsts << 32 | np.arange(len(rows))) & 0xFFFFFFFF]
        is_next = np.diff(np.sort(firsts)) == 0
        for left, right in ((rows, firsts), (in_buckets[1:][is_next], in_buckets[:-1][is_next])):
            apart = clusters[left] != clusters[right]
            clusters = _joined(clusters, *_alike(index, sketches, left[apart], right[apart]))
    if together is not None:
        _, firsts, labels = np.unique(together.to_numpy(), return_index=True, return_inverse=True)
        clusters = _joined(clusters, np.arange(len(index)), firsts[labels])
    return clusters


def _joined(clusters: Rows, left: Rows, right: Rows) -> Rows:
    """Join the clusters of each pair of rows: union-find, on all the pairs at once.

    >>> _joined(np.arange(5), np.array([4, 3]), np.array([3, 1])).tolist()
    [0, 1, 2, 1, 1]
    """
    while (apart := clusters[left] != clusters[right]).any():
        left, right = clusters[left[apart]], clusters[right[apart]]
        np.minimum.at(clusters, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(roots := clusters[clusters], clusters):
            clusters = roots
    return clusters


def _buckets(
    index: pl.DataFrame, sketches: NDArray[np.uint8], scope: list[str]
) -> Iterator[tuple[Rows, Rows]]:
    """For each band, yield all rows in order of rank, and the first row that agrees with each."""
    bands = pl.DataFrame(sketches.view(np.uint32))
    ranked = index.hstack(bands).with_row_index()
    ranked = ranked.sort("corpus", "group", "hash", "name", "text_hash", "index")
    # Short bands find documents that differ a little. The longer keys find those that hardly
    # differ, even if an unrelated document comes first in each of their bands.
    keys = [*([band] for band in bands.columns), bands.columns, ["hash"]]
    firsts = (pl.col("index").first().over(*key, *scope).alias(str(key)) for key in keys)
    rows, *first_rows = ranked.select("index", *firsts).to_numpy().T
    for first in first_rows:
        yield rows.astype(np.int64), first.astype(np.int64)


def _alike(
    index: pl.DataFrame, sketches: NDArray[np.uint8], left: Rows, right: Rows
) -> tuple[Rows, Rows]:
    """Keep the pairs of different rows that are near-copies."""
    left, right, sizes = left[left != right], right[left != right], index["size"].to_numpy()
    in_common = (sketches[left] == sketches[right]).mean(axis=1)
    smaller, larger = np.sort([sizes[left], sizes[right]], axis=0)
    alike = (in_common >= _LEAST_IN_COMMON) & (larger <= smaller * _MOST_SIZE_RATIO)
    return left[alike], right[alike]


def _sketches(
    shards: Sequence[Shard], domain: str, domains: Mapping[str, str], executor: Executor | None
) -> tuple[pl.DataFrame, NDArray[np.uint8]]:
    # No shard of a mix holds documents of two sources.
    jobs = ((domains.get(shard.index["group"][0], domain), shard) for shard in shards)
    results = map_in_order(_sketch, jobs, executor)
    indexes, parts = zip(*track(results, "Finding near-copies", len(shards)), strict=True)
    return pl.concat(indexes), np.concatenate(parts)


def _sketch(job: tuple[str, Shard]) -> tuple[pl.DataFrame, NDArray[np.uint8]]:
    """Index and sketch a shard's documents."""
    domain, shard = job
    documents, outline = shard.load(), domain_named(domain).outline
    texts = documents["text"].cast(pl.Binary).to_list()
    index = shard.index.with_columns(name=pl.lit(0, pl.UInt64), text_hash="hash")
    if outline:
        numbers, offsets = outline(texts)
        view, spans = numbers.data, pairwise(offsets.tolist())
        digests = (xxhash.xxh3_64_intdigest(view[start:end]) for start, end in spans)
        index = index.with_columns(
            size=np.diff(offsets).astype(np.uint32),
            hash=np.fromiter(digests, np.uint64, len(texts)),
            name=hashes(documents["name"]),
        )
        # Many short functions share an outline, which needs sketching only once.
        _, firsts, same = np.unique(index["hash"], return_index=True, return_inverse=True)
        is_first, lengths = np.zeros(len(texts), bool), np.diff(offsets)
        is_first[firsts] = True
        shingles = _runs(
            numbers[is_first.repeat(lengths)], np.append(0, lengths[is_first].cumsum())
        )
        return index, _minima(*shingles)[is_first.cumsum()[firsts[same]] - 1]
    return index, _minima(*_stretches(texts, by_line=domain_named(domain).line_per_unit))


def _minima(shingles: NDArray[np.uint64], offsets: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Sketch each document's shingles. One byte of each minimum is enough to compare them."""
    bounds = offsets.astype(np.uint64)
    minima = RMinHash.digest_matrix_from_flat_token_hashes(shingles, bounds, _SKETCH_BYTES, 0)
    values = array("I")
    for row in minima.to_rows():
        values.fromlist(row)
    return np.array(values).astype(np.uint8).reshape(-1, _SKETCH_BYTES)


def _runs(numbers: NDArray[np.uint64], offsets: NDArray[np.int64]) -> _Shingles:
    """Make a shingle of each run in the outlines. A shorter outline is one shingle."""
    lengths = np.diff(offsets)
    left = np.repeat(offsets[1:], lengths) - np.arange(len(numbers))
    mixed = numbers * _MULTIPLIERS[0]
    mixed ^= mixed >> np.uint64(29)
    shingles = mixed.copy()
    for ahead in range(1, _RUN):
        shingles *= _MULTIPLIERS[1]
        shingles[:-ahead] += mixed[ahead:] * (left[:-ahead] > ahead)
    is_kept = left >= np.repeat(np.minimum(lengths, _RUN), lengths)
    return shingles[is_kept], np.append(0, is_kept.cumsum())[offsets]


def _stretches(texts: list[bytes], *, by_line: bool) -> _Shingles:
    """Make a shingle of the bytes from the start of each word, or of each line."""
    joined = (_PADDING + b"\n").join([b"", *texts, b""])[:-1]
    data = np.frombuffer(joined, np.uint8)
    # One character in 64 of most other scripts ends in 0x80, as do the stops of Chinese. That
    # stands in for the spaces that it lacks, so that an insertion moves only the shingles near it.
    gaps = data == ord("\n") if by_line else (data <= ord(" ")) | (data == 0x80)
    starts = _without_overhangs(_with_long_gaps_filled(np.flatnonzero(gaps), data), data)

    windows = np.ndarray(len(data) - _SHINGLE_BYTES + 1, f"V{_SHINGLE_BYTES}", data, strides=1)
    shingles = windows[starts].view(np.uint64).reshape(len(starts), -1) @ _MULTIPLIERS
    return shingles, np.append(np.flatnonzero(data[starts - 1] == _PADDING[0]), len(starts))


def _with_long_gaps_filled(starts: NDArray[np.int64], data: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Start more shingles wherever a byte of a document would otherwise be in none."""
    lengths = np.diff(starts, append=len(data))
    long = np.flatnonzero(lengths > _SHINGLE_BYTES)
    more = (lengths[long] - 1) // _SHINGLE_BYTES
    nth = np.arange(1, more.sum() + 1) - np.repeat(more.cumsum() - more, more)
    between = np.repeat(starts[long], more) + _SHINGLE_BYTES * nth
    between = between[data[between] != _PADDING[0]]
    return np.insert(starts, np.searchsorted(starts, between), between)


def _without_overhangs(starts: NDArray[np.int64], data: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Drop the shingles that run past a document's end, unless it is short and needs them.

    Each of them holds the last word, which would so count several times against a near-copy.
    """
    firsts = starts[data[starts - 1] == _PADDING[0]]
    overhangs = np.flatnonzero(data[starts + _SHINGLE_BYTES - 1] == _PADDING[0])
    places = starts[overhangs]
    depths = places - firsts[np.searchsorted(firsts, places, side="right") - 1]
    return np.delete(starts, overhangs[depths >= _SHORT_BYTES])
