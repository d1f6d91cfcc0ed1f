"""Holding text out, so that metrics come from text that a tokenizer was not trained on.

Near-copies are first reduced to one, since a twin in training would flatter every metric. Assembly
is then divided by its outlines, so the same functions are held out however it was prepared.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from tokenloom.corpus import selection
from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.near_copies import find_near_copies
from tokenloom.corpus.parallel import shared_documents
from tokenloom.corpus.selection import ENOUGH_DOCUMENTS, SIZE
from tokenloom.corpus.shard import where
from tokenloom.domains import domain_named
from tokenloom.errors import Option, TokenloomError
from tokenloom.views.text import counted, format_metric

_ENOUGH_GROUPS = 5
_ENOUGH_NAMES = 5
_FEW = 20
_FEW_IF_LONG = 200
_LONG_BYTES = 10_000
_LEAST_DISTINCT_BYTES = 1_000


@dataclass(frozen=True)
class HeldOut:
    """A corpus divided into training text and held-out (validation) text."""

    training: Corpus
    held_out: Corpus
    method: str
    """How the text was divided, in a sentence."""
    dropped: int = 0
    """How many held-out documents were dropped because they also occur in training."""
    shared_names: pl.Series | None = None
    """On parallel text, the hashed names of the held-out documents that every group has."""
    in_blocks: bool = False
    """Whether long documents were cut into blocks of lines."""
    near_copies: str | None = None
    """A sentence on the near-copies, if any were found."""
    distinct_bytes: int | None = None
    """The size of the corpus with near-copies counted once, if they were looked for."""


def hold_out(
    corpus: Corpus,
    held_out: float | Corpus,
    *,
    keep_near_copies: bool = False,
    executor: Executor | None = None,
) -> HeldOut:
    """Divide a corpus by a share of its bytes, or pair it with a second corpus.

    >>> parts = hold_out(Corpus.from_texts([f"thread {n:02}" for n in range(30)]), 0.1)
    >>> len(parts.training), len(parts.held_out), parts.method
    (27, 3, 'Held out 3 of 30 documents.')
    """
    if isinstance(held_out, Corpus):
        _require_alike(corpus, held_out)
    elif not 0 < held_out < 1:
        raise TokenloomError(
            Option("held_out"), f" takes a share above 0 and below 1, such as 0.1, not {held_out}."
        )
    if keep_near_copies:
        return _in_shares(_divide(corpus, held_out, corpus.index))

    given = [corpus, held_out] if isinstance(held_out, Corpus) else [corpus]
    distinct, index = _without_near_copies(given, executor)
    division = None
    # A corpus that was filled in from one short template would shrink to nearly nothing.
    if distinct[0].bytes >= min(_LEAST_DISTINCT_BYTES, corpus.bytes / 2):
        with suppress(_NothingToHoldOutError):
            division = _divide(distinct[0], distinct[1] if len(given) > 1 else held_out, index)
    sentence = _describe_near_copies(given, distinct, were_kept=division is None)
    division = _in_shares(division or _divide(corpus, held_out, corpus.index))
    return replace(division, near_copies=sentence, distinct_bytes=distinct[0].bytes)


def held_out_whole(corpus: Corpus, whole: Corpus, method: str) -> HeldOut:
    """Measure on all of `whole`, which may be `corpus` itself."""
    # A single document in each group shows nothing, so the training text must vouch for it.
    is_one_section = len(whole) == len(whole.groups) > 1 and corpus.is_parallel
    is_parallel = is_one_section or whole.is_parallel
    return HeldOut(corpus, whole, method, shared_names=_shared(whole) if is_parallel else None)


def _in_shares(division: HeldOut) -> HeldOut:
    """Give a mix its shares again in training, since its groups lose unequal amounts."""
    training = division.training.in_shares()
    if training.bytes == division.training.bytes:
        return division
    lost = format_metric(1 - training.bytes / division.training.bytes, ".1%")
    method = f"{division.method} To keep the mix's shares, {lost} of the rest was not trained on."
    return replace(division, training=training, method=method)


def _shared(corpus: Corpus) -> pl.Series | None:
    """Give the hashed names that every group has, or `None` if there are none."""
    if len(corpus.groups) < 2:
        return None
    names = shared_documents(corpus.shards).filter("shared")["name"].unique()
    return names if len(names) else None


# Near-copies


def _without_near_copies(
    corpora: list[Corpus], executor: Executor | None
) -> tuple[list[Corpus], pl.DataFrame]:
    """Keep one document of each set of near-copies, in the earliest corpus that has one.

    The first corpus's index comes too, in the form that is the same under any preparation.
    """
    index = find_near_copies(
        [each.shards for each in corpora],
        corpora[0].domain,
        domains=corpora[0].domains,
        # A page that was left untranslated still belongs to its language.
        within_groups=all(each.is_parallel for each in corpora),
        executor=executor,
    )
    copies, length = index["is_copy"], len(corpora[0])
    distinct = [
        replace(each, shards=where(each.shards, ~marked)) if marked.any() else each
        for each, marked in zip(corpora, (copies[:length], copies[length:]), strict=False)
    ]
    return distinct, index[:length].filter(~pl.col("is_copy")).drop("is_copy")


def _describe_near_copies(
    given: list[Corpus], distinct: list[Corpus], *, were_kept: bool
) -> str | None:
    if not (documents := sum(map(len, given)) - sum(map(len, distinct))):
        return None
    share = 1 - sum(each.bytes for each in distinct) / sum(each.bytes for each in given)
    outcome = "They were left out, since a twin in training would flatter the metrics."
    if were_kept:
        outcome = (
            "Too little would be left without them, so they were kept and flatter the metrics."
        )
    return (
        f"Near-copies of other documents were {format_metric(share, '.1%')} of the bytes "
        f"({counted(documents, 'document')}). {outcome}"
    )


# Dividing


class _NothingToHoldOutError(TokenloomError):
    """No division leaves different text on its two sides."""


def _divide(corpus: Corpus, held_out: float | Corpus, index: pl.DataFrame) -> HeldOut:
    """Divide a corpus, choosing documents by the sizes and hashes in `index`."""
    if isinstance(held_out, Corpus):
        return _paired(corpus, held_out)
    for division in _divisions(corpus, held_out, index):
        if division.training.bytes and division.held_out.bytes:
            return division
    raise _NothingToHoldOutError(
        f"Nothing can be held out of {corpus.name}: it needs at least two different documents "
        "or lines. Add text, or give a second corpus with ",
        Option("held_out"),
        ".",
    )


def _divisions(corpus: Corpus, share: float, index: pl.DataFrame) -> Iterator[HeldOut]:
    """Yield the ways to divide a corpus, best first."""
    by_group = domain_named(corpus.domain).holds_out_groups and not corpus.domains
    if by_group and (groups := _whole_groups(index, share)):
        method = f"Held out {len(groups):,} of {len(corpus.groups):,} groups whole"
        method += f": {', '.join(groups)}." if len(groups) <= _ENOUGH_GROUPS else "."
        yield _divided(corpus, corpus.index["group"].is_in(groups), method)

    alignment = corpus.alignment
    if alignment is not None and alignment["name"].n_unique() >= _ENOUGH_NAMES:
        chosen = selection.choose_names(corpus.index, alignment, share)
        unshared = (chosen & ~alignment["shared"]).sum()
        method = (
            f"Held out the same {selection.count_shared(alignment.filter(chosen)):,} of "
            f"{selection.count_shared(alignment):,} documents in each of {len(corpus.groups):,} "
            f"groups{f', and {unshared:,} that not every group has' if unshared else ''}."
        )
        division = _divided(corpus, chosen, method, together=alignment["name"])
        yield replace(division, shared_names=_shared(division.held_out))

    if (long := _few_and_long(corpus)).any():
        blocks = replace(corpus, shards=selection.in_blocks(corpus.shards, long))
        if len(blocks) > len(corpus):
            what = "blocks of lines, as documents are few"
            for division in _by_document(blocks, share, blocks.index, what):
                yield replace(division, in_blocks=True)
    yield from _by_document(corpus, share, index, "documents")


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


def _by_document(corpus: Corpus, share: float, index: pl.DataFrame, what: str) -> Iterator[HeldOut]:
    """Yield two divisions by document: a share of each group, and then a share of the whole."""
    index = index.with_columns(selection.strata(index, _FEW))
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


def _require_alike(training: Corpus, held_out: Corpus) -> None:
    """Raise unless a second corpus has the domain and the preparation of the first."""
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
            f"{training.name} and the held-out {held_out.name} were prepared differently. "
            "Read both with the same ",
            Option(option.keyword),
            ".",
        )


def _paired(training: Corpus, held_out: Corpus) -> HeldOut:
    """Use a second corpus as the held-out text, without the documents that are in training."""
    in_training = held_out.index["hash"].is_in(training.index["hash"].implode())
    unseen = replace(held_out, shards=where(held_out.shards, ~in_training))
    if not unseen.bytes:
        raise _NothingToHoldOutError(
            f"Nothing can be held out: {held_out.name} has no document that is not also in "
            f"{training.name}. Give other text, or a share, as in ",
            Option("held_out", 0.1),
            ".",
        )
    division = held_out_whole(training, unseen, f"Held out a second corpus, {held_out.name}.")
    return replace(division, dropped=int(in_training.sum()))
