"""Shards: a few megabytes of prepared documents each, the unit of storage and parallel work.

A shard's small index always stays in memory. Its documents are in memory, in a temporary file once
the corpus passes `MEMORY_BUDGET`, or in a saved corpus's folder.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import xxhash

from tokenloom.atomic import temporary_folder
from tokenloom.corpus import limits
from tokenloom.corpus.cluster import map_in_order
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Preparation, Skipped
from tokenloom.errors import TokenloomError, is_unicode

SHARD_BYTES = 4_000_000
"""The size to aim for: small enough to keep every core busy, large enough to be worth a task."""
MEMORY_BUDGET = 300_000_000
"""How many bytes of a corpus stay in memory. The rest is spilled to temporary files."""
BYTES_FOR_LABELS = 64
"""About what a document takes in memory besides its text."""

COLUMNS = pl.Schema({"name": pl.String, "group": pl.String, "text": pl.String})
MESSAGES = "messages"
"""A further column, in shards that hold conversations: each one's messages as JSON, or null."""
_INDEX_COLUMNS = pl.Schema({"group": pl.Categorical(), "size": pl.UInt32(), "hash": pl.UInt64()})

Loader = Callable[[], pl.DataFrame]


@dataclass(frozen=True, eq=False)
class Shard:
    """Documents that are loaded, used and dropped together."""

    index: pl.DataFrame
    """Each document's `group`, `size` and `hash`: enough to choose documents without loading."""
    local: Loader
    """Loads the documents in this process."""
    source: Loader | None = None
    """Reads the documents from the user's files again, in any process."""
    rows: pl.Series | None = None
    """Which of the loaded documents belong to this shard, if not all."""
    in_memory: bool = False

    @classmethod
    def of(cls, documents: pl.DataFrame, source: Loader | None = None) -> Shard:
        """Make an in-memory shard. `source`, if given, must read the same documents again."""
        texts = documents["text"]
        index = documents.select(
            pl.col("group").cast(pl.Categorical), size=texts.str.len_bytes(), hash=hashes(texts)
        )
        checked = source and partial(_reread_and_check, source, index)
        return cls(index, documents.clone, checked, in_memory=True)

    @property
    def bytes(self) -> int:
        return int(self.index["size"].cast(pl.Int64).sum())

    def load(self) -> pl.DataFrame:
        """Load the prepared documents, with the columns `name`, `group` and `text`."""
        return self.load_whole()[COLUMNS.names()]

    def load_whole(self) -> pl.DataFrame:
        """Load the documents, with the column `MESSAGES` too if the shard has it."""
        documents = self.local()
        return documents if self.rows is None else documents[self.rows]

    def where(self, keep: pl.Series) -> Shard:
        """Keep the documents for which `keep` is true, without loading any."""
        if keep.all():
            return self
        rows = keep.arg_true() if self.rows is None else self.rows.filter(keep)
        return replace(self, index=self.index.filter(keep), rows=rows)

    def regrouped(self, groups: Mapping[str, str]) -> Shard:
        """Rename the groups that are among the keys of `groups`, without loading any document."""
        names = self.index["group"].cast(pl.String)
        own = {name: groups[name] for name in names.unique() if name in groups}
        return replace(
            self,
            index=self.index.with_columns(names.replace(own).cast(pl.Categorical)),
            local=partial(_regrouped, self.local, own),
            source=self.source and partial(_regrouped, self.source, own),
        )

    def __reduce__(self) -> tuple[type[Shard], tuple[object, ...]]:
        """Pickle the way to read the documents if there is one, and else the documents."""
        if self.source:
            return Shard, (self.index, self.source, self.source, self.rows)
        return Shard, (self.index, self.load_whole().clone, None, None, True)


def index_of(shards: Sequence[Shard]) -> pl.DataFrame:
    """Join the indexes of several shards, in order."""
    return pl.concat([_INDEX_COLUMNS.to_frame(), *(shard.index for shard in shards)], rechunk=True)


def where(shards: Sequence[Shard], keep: pl.Series) -> tuple[Shard, ...]:
    """Keep the documents for which `keep` is true. It has a value for each row of the index."""
    kept, start = [], 0
    for shard in shards:
        if (own := keep.slice(start, len(shard.index))).any():
            kept.append(shard.where(own))
        start += len(shard.index)
    return tuple(kept)


def messages_of(documents: pl.DataFrame) -> pl.Series:
    """Give the column `MESSAGES`, which is null for each document that is no conversation."""
    if MESSAGES in documents:
        return documents[MESSAGES]
    return pl.Series(MESSAGES, dtype=pl.String).extend_constant(None, len(documents))


def hashes(texts: pl.Series) -> pl.Series:
    """Hash each text to 64 bits. Unlike Polars' own hash, this is the same in every version."""
    digests = map(xxhash.xxh3_64_intdigest, texts.cast(pl.Binary).to_list())
    return pl.Series("hash", np.fromiter(digests, np.uint64, len(texts)))


def _regrouped(load: Loader, groups: dict[str, str]) -> pl.DataFrame:
    return load().with_columns(pl.col("group").replace(groups))


def _reread_and_check(source: Loader, index: pl.DataFrame) -> pl.DataFrame:
    """Read a shard's documents again, and raise if they no longer match its index."""
    documents = source()
    if not hashes(documents["text"]).equals(index["hash"]):
        raise TokenloomError(
            f"{index['group'][0]}, or a file beside it, has changed since it was read. "
            "Read the corpus again."
        )
    return documents


# Making the documents of a shard


class PreparedRows(NamedTuple):
    """The rows that could be prepared, and the problems of the others."""

    documents: pl.DataFrame
    problems: pl.DataFrame
    """The `name` of each row that was left out, its `problem`, and the `line` if one is known."""

    @property
    def skipped(self) -> list[Skipped]:
        in_line = pl.format("line {}: {}", "line", "problem")
        reasons = self.problems.select("name", pl.coalesce(in_line, "problem"))
        return list(map(Skipped._make, reasons.iter_rows()))


def prepare_rows(raw: pl.DataFrame, domain: str, preparation: Preparation) -> PreparedRows:
    """Prepare rows of `name`, `group` and `text`. A null text counts as an empty document."""
    too_long = raw.filter(pl.col("text").str.len_bytes() > limits.DOCUMENT_BYTES)
    if len(too_long):
        raise limits.LimitError(
            f"is over {limits.megabytes(limits.DOCUMENT_BYTES)}, the limit for one document. ",
            limits.DIVIDE_OR_READ_LINES,
            place=too_long["name"][0],
        )
    prepared = domain_named(domain).prepare_documents(raw["text"].fill_null(""), preparation)
    empty = raw["text"].is_null()
    if domain_named(domain).prepares:
        empty |= prepared["text"].fill_null("") == ""
    rows = raw.with_columns(
        text=prepared["text"],
        problem=pl.coalesce(prepared["problem"], pl.when(empty).then(pl.lit("It is empty."))),
        line=prepared.get_column("line", default=pl.lit(None, pl.Int64)),
    )
    usable = rows.filter(pl.col("problem").is_null()) if rows["problem"].count() else rows
    problems = rows.drop_nulls("problem").select("name", "problem", "line")
    # A template would be given the messages as they were, and not what preparing made of them.
    has_messages = MESSAGES in usable and not domain_named(domain).prepares
    return PreparedRows(usable.select(*COLUMNS, *[MESSAGES] * has_messages), problems)


def cut_to_size(documents: pl.DataFrame, size: int) -> list[pl.DataFrame]:
    """Cut a table into consecutive slices of about equal size, near `size` bytes of text."""
    lengths = documents["text"].str.len_bytes().fill_null(0).to_numpy()
    ends = np.cumsum(lengths, dtype=np.int64)
    if not len(ends):
        return []
    marks = np.linspace(0, ends[-1], -(-int(ends[-1]) // size) + 1)[1:-1]
    edges = np.unique([0, *np.searchsorted(ends, marks, side="right"), len(ends)]).tolist()
    return [documents[start:end] for start, end in pairwise(edges)]


def strings(values: Sequence[object], names: Iterable[object]) -> pl.Series:
    """Make a column of strings. An error names the bad value by its entry in `names`."""
    try:
        return pl.Series(values=values, dtype=pl.String)
    except (TypeError, ValueError) as error:
        for name, value in zip(names, values, strict=False):
            if not isinstance(value, str | None):
                raise TokenloomError(f"is {type(value).__name__}, not text.", place=name) from error
            if value and not is_unicode(value):
                raise TokenloomError(
                    "holds half of a surrogate pair, which is not a character. "
                    "Remove it, or read the text again with its real encoding.",
                    place=name,
                ) from error
        raise


# Spilling to disk


class Budget:
    """A memory budget, which keeps the first shards in memory and spills the rest to disk."""

    def __init__(self) -> None:
        self._used = 0
        self._spill: SpillFolder | None = None

    def keep_or_spill(self, shard: Shard) -> Shard:
        """Give the shard back, with its documents in a temporary file if the budget is spent."""
        if not shard.in_memory:
            return shard
        self._used += shard.bytes + BYTES_FOR_LABELS * len(shard.index)
        self._used += int(messages_of(shard.local()).estimated_size())
        if self._used <= MEMORY_BUDGET:
            return shard
        self._spill = self._spill or SpillFolder()
        local = self._spill.write(str(self._used), shard.local())
        return replace(shard, local=local, in_memory=False)


class SpillFolder:
    """A private temporary folder that lasts as long as a shard in it is in use."""

    def __init__(self) -> None:
        stack = ExitStack()
        self._folder = stack.enter_context(temporary_folder())
        weakref.finalize(self, stack.close)

    def write(self, name: str, documents: pl.DataFrame) -> Loader:
        """Write documents to a file of their own."""
        with self._needing_room():
            documents.write_ipc(self._folder / name, compression="lz4")
        return partial(self.read, name)

    def write_many(self, name: str, tables: Iterable[pl.DataFrame]) -> list[int]:
        """Write tables end to end in one file. Give where each starts, and where the last ends."""
        with self._needing_room(), (self._folder / name).open("wb") as file:
            return [0, *accumulate(map(file.write, map_in_order(_packed, tables)))]

    def read(self, name: str, start: int = 0, size: int = -1) -> pl.DataFrame:
        with (self._folder / name).open("rb") as file:
            file.seek(start)
            return pl.read_ipc(file.read(size))

    @contextmanager
    def _needing_room(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.ComputeError) as error:
            raise TokenloomError(
                f"A corpus this large needs room in {self._folder.parent}: {error}. "
                "Free some, or set TMPDIR to a larger disk."
            ) from error


def _packed(documents: pl.DataFrame) -> bytes:
    # These are read back once and soon, so compressing would cost more time than it saves.
    return documents.write_ipc(None).getvalue()
