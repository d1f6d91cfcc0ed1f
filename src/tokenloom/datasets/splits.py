"""Dividing a corpus into the `train` and `validation` parts of a dataset, and ordering them.

Unlike held-out text, this loses no document: near-copies are not dropped, but kept together.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus import Corpus, Shard
from tokenloom.corpus.near_copies import Rows, cluster_near_copies
from tokenloom.corpus.reorder import reordered, shuffled_rows
from tokenloom.corpus.selection import SIZE, choose_share, scrambled
from tokenloom.corpus.shard import where
from tokenloom.errors import Option, TokenloomError

WHOLE, TRAIN, VALIDATION = "", "train", "validation"

_ENOUGH_TO_SET_ASIDE = 5
"""A group gives its own share if that is this many documents. Smaller groups give one together."""


class DatasetSplit(NamedTuple):
    """The documents of one part of a dataset."""

    name: str
    """`TRAIN`, `VALIDATION`, or `WHOLE` if the corpus is not divided."""
    shards: Sequence[Shard]
    rows: Rows
    """Where each of the shards' documents is in the corpus."""


def check_split_options(validation: object, shuffle: object, seed: object) -> None:
    """Raise if an option of `encode_corpus` that divides or orders documents has a wrong value."""
    if not (isinstance(validation, Real) and 0 <= float(validation) < 1):
        raise TokenloomError(
            Option("validation"), f" takes a share below 1, such as 0.01, not {validation!r}."
        )
    if not isinstance(shuffle, bool | np.bool_):
        raise TokenloomError(
            Option("shuffle"), " is on or off. Choose the order with ", Option("seed"), "."
        )
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 1 << 64):
        raise TokenloomError(Option("seed"), f" takes a whole number from 0 up, not {seed!r}.")
    if seed and not shuffle:
        raise TokenloomError(Option("seed"), " needs ", Option("shuffle", True), ".")


def split_corpus(
    corpus: Corpus, validation: float, seed: int | None, executor: Executor | None
) -> tuple[list[DatasetSplit], list[str]]:
    """Divide a corpus, and shuffle it if there is a seed. Give the parts, and notes on them."""
    order = np.arange(len(corpus)) if seed is None else shuffled_rows(corpus.index, seed)
    if not validation:
        shards = (
            corpus.shards if seed is None else reordered(corpus.shards, [order], "Shuffling")[0]
        )
        return [DatasetSplit(WHOLE, shards, order)], []

    chosen = _choose_validation(corpus, float(validation), executor)
    orders = [order[~chosen[order]], order[chosen[order]]]
    parts: Sequence[Sequence[Shard]]
    if seed is None:
        # Left in place, the few validation documents of each shard would make a file each.
        gathered = reordered(corpus.shards, orders[1:], "Setting validation aside")
        parts = [where(corpus.shards, pl.Series(~chosen)), *gathered]
    else:
        parts = reordered(corpus.shards, orders, "Shuffling")
    reached = sum(shard.bytes for shard in parts[1]) / corpus.bytes
    missed = (
        f"Validation has {reached:.2%} of the bytes and not {validation:.2%}, as a document and "
        "its near-copies stay together."
    )
    splits = list(map(DatasetSplit, (TRAIN, VALIDATION), parts, orders))
    return splits, [missed] * (abs(reached / validation - 1) > 0.25)


def _choose_validation(
    corpus: Corpus, share: float, executor: Executor | None
) -> NDArray[np.bool_]:
    """Mark whole clusters of near-copies that hold about `share` of each group's bytes."""
    labels = cluster_near_copies(
        corpus.shards,
        corpus.domain,
        domains=corpus.domains,
        together=None if corpus.alignment is None else corpus.alignment["name"],
        executor=executor,
    )
    documents = corpus.index.with_columns(cluster=labels, group=pl.col("group").cast(pl.String))
    lowest = pl.col("hash") == pl.col("hash").min().over("cluster")
    clusters = documents.with_columns(SIZE.sum().over("cluster")).filter(lowest).sort("group")
    clusters = clusters.unique("cluster", keep="first")
    # The more documents a cluster has, the lower its lowest hash, which would choose it first.
    clusters = clusters.with_columns(hash=scrambled(clusters["hash"].to_numpy()))

    enough = 2 if corpus.domains else _ENOUGH_TO_SET_ASIDE / share
    clusters = clusters.with_columns(
        stratum=pl.when(pl.len().over("group") >= enough).then("group")
    )
    stratum = clusters["stratum"].rank("dense").fill_null(0)
    clusters = clusters.with_columns(chosen=choose_share(clusters, stratum, share))
    # Whatever the share, a stratum keeps something to train on.
    last = pl.col("chosen").all() & (pl.int_range(pl.len()) == 0)
    by_size = clusters.sort("size", "hash", descending=True)
    chosen = by_size.filter(pl.col("chosen") & ~last.over("stratum"))
    if not 0 < chosen["size"].sum() < corpus.bytes:
        raise TokenloomError(
            f"Nothing of {corpus.name} can be set aside: it needs two documents that are not "
            "near-copies. Add documents, read each line as one with ",
            Option("lines", True),
            ", or leave out ",
            Option("validation"),
            ".",
        )
    return np.isin(labels, chosen["cluster"].to_numpy())
