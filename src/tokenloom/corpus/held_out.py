"""Holding text out, so that metrics come from text that a tokenizer was not trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from tokenloom.corpus import selection
from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.selection import ENOUGH_DOCUMENTS, SIZE
from tokenloom.corpus.shard import where
from tokenloom.domains import domain_named
from tokenloom.errors import Option, TokenloomError

_ENOUGH_GROUPS = 5
_ENOUGH_NAMES = 5
_FEW = 20
_FEW_IF_LONG = 200
_LONG_BYTES = 10_000


@dataclass(frozen=True)
class HeldOut:
    """A corpus divided into training text and held-out (validation) text."""

    training: Corpus
    held_out: Corpus
    method: str
    """How the text was divided, in a sentence."""
    dropped: int
    """How many held-out documents were dropped because they also occur in training."""


def hold_out(corpus: Corpus, held_out: float | Corpus) -> HeldOut:
    """Divide a corpus by a share of its bytes, or pair it with a second corpus.

    >>> parts = hold_out(Corpus.from_texts([f"thread {n:02}" for n in range(30)]), 0.1)
    >>> len(parts.training), len(parts.held_out), parts.method
    (27, 3, 'Held out 3 of 30 documents.')
    """
    if isinstance(held_out, Corpus):
        return _paired(corpus, held_out)
    if not 0 < held_out < 1:
        raise TokenloomError(
            Option("held_out"), f" takes a share above 0 and below 1, such as 0.1, not {held_out}."
        )
    for division in _divisions(corpus, held_out):
        if division.training.bytes and division.held_out.bytes:
            return division
    raise TokenloomError(
        f"Nothing can be held out of {corpus.name}: it needs at least two different documents "
        "or lines. Add text, or give a second corpus with ",
        Option("held_out"),
        ".",
    )


def _divisions(corpus: Corpus, share: float) -> Iterator[HeldOut]:
    """Yield the ways to divide a corpus, best first."""
    if domain_named(corpus.domain).holds_out_groups and (
        groups := _whole_groups(corpus.index, share)
    ):
        method = f"Held out {len(groups):,} of {len(corpus.groups):,} groups whole"
        method += f": {', '.join(groups)}." if len(groups) <= _ENOUGH_GROUPS else "."
        yield _divided(corpus, corpus.index["group"].is_in(groups), method)

    names = selection.parallel_names(corpus.shards) if corpus.is_parallel else None
    if names is not None and names.n_unique() >= _ENOUGH_NAMES:
        chosen = selection.choose_names(corpus.index, names, share)
        method = (
            f"Held out the same {names.filter(chosen).n_unique():,} of {names.n_unique():,} "
            f"documents in each of {len(corpus.groups):,} groups."
        )
        yield _divided(corpus, chosen, method, together=names)

    if (long := _few_and_long(corpus)).any():
        blocks = replace(corpus, shards=selection.in_blocks(corpus.shards, long))
        if len(blocks) > len(corpus):
            yield from _by_document(blocks, share, "blocks of lines, as documents are few")
    yield from _by_document(corpus, share, "documents")


def _whole_groups(index: pl.DataFrame, share: float) -> list[str]:
    """Choose groups that hold about `share` of the bytes between them, or none if that fails."""
    groups = index.group_by("group").agg(SIZE.sum(), pl.col("hash").min()).sort("hash", "group")
    wanted = int(groups["size"].sum()) * share
    chosen, total = [], 0
    for group, size, _ in groups.iter_rows():
        if total + size / 2 < wanted:
            chosen.append(group)
            total += size
    return sorted(chosen) if len(groups) >= _ENOUGH_GROUPS and total >= wanted / 2 else []


def _few_and_long(corpus: Corpus) -> pl.Series:
    """Mark the documents that must be cut for their group to be both trained on and held out."""
    # A program is cut only as a last resort, since its parts are not programs.
    peers = pl.len().over("group") if domain_named(corpus.domain).is_prose else pl.len()
    index = corpus.index.with_columns(thin=peers < ENOUGH_DOCUMENTS)
    count, size = index.filter("thin").select(pl.len(), SIZE.sum()).row(0)
    are_few = bool(count <= _FEW or count <= min(_FEW_IF_LONG, size / _LONG_BYTES))
    return index["thin"] & are_few


def _by_document(corpus: Corpus, share: float, what: str) -> Iterator[HeldOut]:
    """Yield two divisions by document: a share of each group, and then a share of the whole."""
    index = corpus.index.with_columns(selection.strata(corpus.index, _FEW))
    lone = pl.col("hash").n_unique().over("stratum") == 1
    for stratum in (pl.when(lone).then(-1).otherwise("stratum"), pl.lit(-1)):
        index = index.with_columns(stratum=stratum)
        index = index.with_columns(chosen=selection.choose_share(index, index["stratum"], share))
        # Whatever the share, a stratum keeps one document to train on.
        last = pl.col("chosen").all() & (pl.col("hash") == pl.col("hash").max())
        chosen = index.select(pl.col("chosen") & ~last.over("stratum")).to_series()
        yield _divided(corpus, chosen, f"Held out {chosen.sum():,} of {len(corpus):,} {what}.")


def _divided(
    corpus: Corpus, chosen: pl.Series, method: str, together: pl.Series | None = None
) -> HeldOut:
    """Hold out the `chosen` documents, dropping any whose text also occurs in training.

    `together` labels documents, such as translations, that are dropped if one of them is.
    """
    hashes = corpus.index["hash"]
    in_training = chosen & hashes.is_in(hashes.filter(~chosen).implode())
    if together is not None:
        in_training = together.is_in(together.filter(in_training).implode())
    return HeldOut(
        training=replace(corpus, shards=where(corpus.shards, ~chosen)),
        held_out=replace(
            corpus, shards=where(corpus.shards, chosen & ~in_training), skipped=(), notes=()
        ),
        method=method,
        dropped=int(in_training.sum()),
    )


def _paired(training: Corpus, held_out: Corpus) -> HeldOut:
    """Use a second corpus as the held-out text, without the documents that are in training."""
    if held_out.domain != training.domain:
        raise TokenloomError(
            f"is {training.domain}, but the held-out {held_out.name} is "
            f"{held_out.domain}. Read both with the same ",
            Option("domain"),
            ".",
            place=training.name,
        )
    domain = domain_named(training.domain)
    if differing := domain.differing_options(training.preparation, held_out.preparation):
        option = differing[0]
        raise TokenloomError(
            f"In only one of {training.name} and the held-out {held_out.name}, {option.effect}. "
            "Read both with ",
            Option(option.keyword, True),
            ", or neither.",
        )
    in_training = held_out.index["hash"].is_in(training.index["hash"].implode())
    unseen = replace(held_out, shards=where(held_out.shards, ~in_training))
    if not unseen.bytes:
        raise TokenloomError(
            f"Nothing can be held out: {held_out.name} has no document that is not also in "
            f"{training.name}. Give other text, or a share, as in ",
            Option("held_out", 0.1),
            ".",
        )
    return HeldOut(
        training, unseen, f"Held out a second corpus, {held_out.name}.", int(in_training.sum())
    )
