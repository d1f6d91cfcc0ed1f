"""The `Corpus` class: prepared documents in shards."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from tokenloom import atomic
from tokenloom.corpus import selection
from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.near_copies import find_near_copies
from tokenloom.corpus.parallel import align
from tokenloom.corpus.saved import DAMAGE, damaged, read_folder, write_folder
from tokenloom.corpus.shard import (
    COLUMNS,
    MEMORY_BUDGET,
    SHARD_BYTES,
    Shard,
    cut_to_size,
    index_of,
    messages_of,
    prepare_rows,
    strings,
    where,
)
from tokenloom.corpus.shares import take_shares
from tokenloom.domains import domain_named, refuse_options_of_other_domains
from tokenloom.domains.domain import Preparation, Skipped
from tokenloom.errors import Message, Option, TokenloomError, Wording, worded
from tokenloom.manifests import CORPUS_MANIFEST
from tokenloom.progress import track
from tokenloom.views.html import DisplayTable, card
from tokenloom.views.text import counted

if TYPE_CHECKING:
    import pandas as pd


Result = TypeVar("Result")

_NOTATION_DOCUMENTS = 500


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents of one domain, prepared as they will be tokenized.

    Make one with `read_corpus` or `Corpus.from_texts`. Each document has a name, a text and a
    group, such as its file, binary or language.
    """

    name: str
    domain: str
    shards: tuple[Shard, ...]
    preparation: Preparation = field(default_factory=Preparation)
    skipped: Sequence[Skipped] = ()
    """What could not be used, each with its place and reason."""
    notes: tuple[str, ...] = ()
    """Remarks for the user on how the input was read."""
    sampled_from: Corpus | int | None = None
    """For a sample, the corpus that it is from or, once it has been saved, its `distinct_bytes`."""
    duplicates: int = 0
    """How many copies of other documents `deduplicate` removed. They are not in `skipped`."""
    domains: Mapping[str, str] = field(default_factory=dict)
    """For a mix, the domain that each group was read as."""
    target_shares: Mapping[str, float] = field(default_factory=dict)
    """For a mix that was given shares, the share of the bytes that each group is to have."""

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        *,
        domain: str = "text",
        groups: Iterable[object] | None = None,
        names: Iterable[object] | None = None,
        architecture: str | None = None,
        mask_addresses: bool = False,
        labels: bool = False,
        import_names: bool = False,
        mask_numbers: int | None = None,
        special_tokens: Sequence[str] = (),
        deduplicate: bool = False,
    ) -> Corpus:
        r"""Make a corpus with each string as one document.

        Args:
            texts: The documents. Any that cannot be prepared is listed in `skipped`.
            domain: "text", "assembly" or "loda". It is not recognised from the content.
            groups: A group for each text, such as its language. By default all are in one group.
            names: A name for each text. By default they are "document 1", "document 2" and so on.
            architecture: The instruction set of assembly listings that do not state theirs.
            mask_addresses: Replace the addresses in assembly with `ADDR`.
            labels: In assembly, write a branch within a function as `je L1`, and mark its target.
            import_names: In assembly, write a call to an imported function as `call malloc`.
            mask_numbers: In assembly, replace integers beyond this, of either sign, with `NUM`.
            special_tokens: Strings that preparing leaves exactly as they are.
            deduplicate: Keep only one of each identical document.

        Raises:
            TokenloomError: If `texts` is a single string, or if `groups` or `names` does not have
                one entry for each text, or if an option is for another domain.

        >>> Corpus.from_texts(["MOV $1, $0 ; copy"], domain="loda").texts()
        ['mov $1,$0\n']
        """
        if isinstance(texts, str):
            raise TokenloomError("from_texts takes a list of strings. Put the one text in a list.")
        preparation = Preparation.of(
            architecture,
            mask_addresses,
            special_tokens,
            labels=labels,
            import_names=import_names,
            mask_numbers=mask_numbers,
        )
        refuse_options_of_other_domains(domain_named(domain), preparation, "This corpus is")
        column = strings(list(texts), (f"Document {number}" for number in count(1)))
        numbered = pl.format("document {}", pl.int_range(1, pl.len() + 1))
        raw = column.to_frame("text").with_columns(
            name=numbered if names is None else _labels(names, "names", len(column)),
            group=pl.lit("texts") if groups is None else _labels(groups, "groups", len(column)),
        )

        def prepared(batch: pl.DataFrame) -> tuple[Shard, list[Skipped]]:
            rows = prepare_rows(batch, domain, preparation)
            return Shard.of(rows.documents), rows.skipped

        results = list(map_in_order(prepared, cut_to_size(raw, SHARD_BYTES)))
        shards = tuple(shard for shard, _ in results if len(shard.index))
        skipped = [entry for _, entries in results for entry in entries]
        corpus = cls("texts", domain, shards, preparation, skipped)
        return corpus.deduplicated() if deduplicate else corpus

    def __len__(self) -> int:
        return sum(len(shard.index) for shard in self.shards)

    @cached_property
    def index(self) -> pl.DataFrame:
        """Each document's `group`, `size` in bytes and stable `hash`, in order."""
        return index_of(self.shards)

    @cached_property
    def bytes(self) -> int:
        """The size of all the prepared text, in UTF-8."""
        return sum(shard.bytes for shard in self.shards)

    @cached_property
    def groups(self) -> Mapping[str, int]:
        """The bytes in each group, in order of name."""
        return dict(self.index.group_by("group").agg(selection.SIZE.sum()).sort("group").rows())

    @property
    def shares(self) -> Mapping[str, float]:
        """Each group's share of the bytes, in order of name."""
        return {group: size / (self.bytes or 1) for group, size in self.groups.items()}

    @cached_property
    def conversations(self) -> int:
        """How many of the documents are conversations."""
        return sum(messages_of(shard.load_whole()).count() for shard in self.shards)

    @cached_property
    def alignment(self) -> pl.DataFrame | None:
        """For parallel text, each document's hashed `name` and whether every group has it."""
        return align(self.shards) if domain_named(self.domain).is_prose else None

    @property
    def is_parallel(self) -> bool:
        """Whether the groups are translations, with the same documents under the same names."""
        return self.alignment is not None

    @cached_property
    def notations(self) -> tuple[str, ...]:
        """The architectures and syntaxes of assembly, as a sample of the documents shows them."""
        name_each = domain_named(self.domain).notations
        if not (name_each and len(self)):
            return ()
        # By hash, so that the order of the files does not matter.
        hash = pl.col("hash")
        if self.bytes > MEMORY_BUDGET:
            # Each document may cost the reading of a shard from disk.
            wanted = hash <= hash.unique().bottom_k(_NOTATION_DOCUMENTS // 20).max()
        else:
            lowest = hash.unique().bottom_k(_NOTATION_DOCUMENTS).max()
            wanted = (hash <= lowest) | (hash == hash.min().over("group"))
        rows = self.index.select(wanted & hash.is_first_distinct()).to_series()
        named = map_in_order(
            lambda shard: name_each(shard.load()["text"]), where(self.shards, rows)
        )
        found = pl.concat(named).drop_nulls()
        # A rare name is more likely a misreading than a part of the corpus.
        common = found.value_counts(name="count").filter(pl.col("count") >= 0.01 * len(found))
        return tuple(sorted(common.to_series()))

    def distinct_bytes(self, executor: Executor | None = None) -> int:
        """Measure the corpus before any sampling, with near-copies counted once.

        Args:
            executor: Where the documents are compared. By default, in a thread for each core.
        """
        if isinstance(self.sampled_from, int):
            return self.sampled_from
        whole = self if self.sampled_from is None else self.sampled_from
        copies = find_near_copies(
            [whole.shards],
            whole.domain,
            domains=whole.domains,
            within_groups=whole.is_parallel,
            executor=executor,
        )
        return sum(shard.bytes for shard in where(whole.shards, ~copies["is_copy"]))

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for corpora with the same texts, in any order or sharding."""
        hashes = self.index["hash"].sort().to_numpy().astype("<u8")
        return hashlib.sha256(hashes.tobytes()).hexdigest()[:32]

    def map(
        self,
        function: Callable[[pl.DataFrame], Result],
        *,
        stage: str,
        executor: Executor | None = None,
    ) -> Iterator[Result]:
        """Call a function with each shard's documents, in parallel, and yield results in order.

        Args:
            function: Takes a Polars DataFrame with the columns `name`, `group` and `text`.
            stage: The name under which progress is reported.
            executor: Where the calls run. By default, in a thread for each core.

        >>> sum(Corpus.from_texts(["warp", "weft"]).map(len, stage="Counting"))
        2
        """
        results = map_in_order(partial(_on_documents, function), self.shards, executor)
        return track(results, stage, len(self.shards))

    def sample(self, size: int) -> Corpus:
        """Take a part of the corpus from every group. The same corpus gives the same part.

        Documents that are too long for the sample are cut into blocks of lines. A mix keeps its
        shares, and a conversation stays whole.

        Args:
            size: About how many bytes to keep. A corpus no larger than this is returned whole.

        Raises:
            TokenloomError: If `size` is not above 0.
        """
        if size <= 0:
            raise TokenloomError(f"A sample's size is a number of bytes above 0, not {size}.")
        if size >= self.bytes:
            return self
        if self.target_shares:
            shards = take_shares(self.shards, self.target_shares, self.domains, size)
        else:
            shards = selection.sample(self.shards, size / self.bytes, self.alignment)
        whole = self if self.sampled_from is None else self.sampled_from
        return replace(self, shards=shards, sampled_from=whole)

    def deduplicated(self) -> Corpus:
        """Make a corpus with one copy of each document. `duplicates` counts the others."""
        first = selection.first_copies(self.index)
        duplicates = self.duplicates + int((~first).sum())
        return replace(self, shards=where(self.shards, first), duplicates=duplicates).in_shares()

    def in_shares(self) -> Corpus:
        """Take the largest part of a mix in which the groups have their `target_shares`."""
        if not self.target_shares:
            return self
        shards = take_shares(self.shards, self.target_shares, self.domains, self.bytes)
        return replace(self, shards=shards)

    def check_special_tokens(self, special_tokens: Iterable[str]) -> None:
        """Check that preparing this corpus has not rewritten, and so hidden, any special token.

        Args:
            special_tokens: The tokens that training is to find in the prepared text.

        Raises:
            TokenloomError: If preparing changes one of them, so that the corpus must be read again
                with that token in its `special_tokens`.
        """
        for token in special_tokens:
            if token not in domain_named(self.domain).prepare(token, self.preparation).text:
                raise TokenloomError(
                    f"Preparing {self.domain} respells the special token {token}. "
                    f"Read {self.name} with it in ",
                    Option("special_tokens"),
                    " too.",
                )

    def worded(self, wording: Wording) -> Corpus:
        """Make a copy whose `notes` and `skipped` name options as one interface does.

        Args:
            wording: Turns an option into text, as `errors.as_flag` does for the shell.
        """
        skipped = [
            entry._replace(reason=worded(entry.reason, wording))
            if isinstance(entry.reason, Message)
            else entry
            for entry in self.skipped
        ]
        notes = tuple(worded(note, wording) for note in self.notes)
        return replace(self, skipped=skipped, notes=notes)

    def head(self, count: int = 10) -> pl.DataFrame:
        """Give the first documents, in a DataFrame with the columns `name`, `group` and `text`.

        Args:
            count: The most documents to give.
        """
        first = COLUMNS.to_frame()
        for shard in self.shards:
            if len(first) >= count:
                break
            first = first.vstack(shard.load())
        return first.head(count)

    def texts(self) -> list[str]:
        """Load the prepared text of every document into one list."""
        return [text for shard in self.shards for text in shard.load()["text"].to_list()]

    def messages(self) -> list[list[dict[str, Any]] | None]:
        """Load every document's messages into one list, with `None` if it is no conversation."""
        stored = (one for shard in self.shards for one in messages_of(shard.load_whole()))
        return [one and json.loads(one) for one in stored]

    def to_pandas(self) -> pd.DataFrame:
        """Load every document into a pandas table with the columns `name`, `group` and `text`."""
        return self.head(len(self)).to_pandas()

    def save(self, folder: atomic.AnyPath, *, overwrite: bool = False) -> None:
        """Write the prepared documents to a folder, for `Corpus.load` to open.

        Args:
            folder: Where to write. It is made if it does not exist.
            overwrite: Write into a folder that is not empty, replacing files of the same names.

        Raises:
            TokenloomError: If the folder cannot be written, or is not empty and `overwrite` is off.
        """
        fields = {
            "name": self.name,
            "domain": self.domain,
            "preparation": asdict(self.preparation),
            "skipped": list(self.skipped),
            "duplicates": self.duplicates,
            "notes": self.notes,
            "sampled_from": None if self.sampled_from is None else self.distinct_bytes(),
        }
        if self.domains:
            fields |= {"domains": dict(self.domains), "target_shares": dict(self.target_shares)}
        target = Path(folder).expanduser()

        def old_shards() -> Iterable[Path]:
            return target.glob("shard-?????.parquet") if (target / CORPUS_MANIFEST).exists() else ()

        with atomic.new_folder(target, overwrite=overwrite, replaces=old_shards) as draft:
            write_folder(draft, fields, self.shards)

    @classmethod
    def load(cls, folder: atomic.AnyPath) -> Corpus:
        """Open a saved corpus. Its documents stay on disk until they are used.

        Args:
            folder: A folder that `Corpus.save` wrote.

        Raises:
            TokenloomError: If the folder is not a saved corpus, is damaged, or was saved by a newer
                tokenloom.
        """
        folder = Path(folder).expanduser()
        try:
            fields, shards = read_folder(folder)
            return cls(
                name=fields["name"],
                domain=domain_named(fields["domain"]).name,
                shards=shards,
                preparation=Preparation.from_stored(fields["preparation"]),
                skipped=[Skipped(*entry) for entry in fields["skipped"]],
                notes=tuple(fields["notes"]),
                sampled_from=fields.get("sampled_from"),
                duplicates=int(fields.get("duplicates", 0)),
                domains=dict(fields.get("domains", {})),
                target_shares=dict(fields.get("target_shares", {})),
            )
        except DAMAGE as error:
            raise damaged(folder, error) from error

    def __str__(self) -> str:
        """Summarise the corpus in one line.

        >>> print(Corpus.from_texts(["warp", "weft"]))
        texts: 2 documents of text in 1 group, 8 bytes
        """
        skipped = f", {len(self.skipped):,} skipped" if self.skipped else ""
        copies = f", {counted(self.duplicates, 'duplicate')} removed" if self.duplicates else ""
        return (
            f"{self.name}: {counted(len(self), 'document')} of {self.domain} in "
            f"{counted(len(self.groups), 'group')}, {counted(self.bytes, 'byte')}{copies}{skipped}"
        )

    def __repr__(self) -> str:
        return f"<Corpus {self}>"

    def _repr_html_(self) -> str:
        first = self.head(5).with_columns(pl.col("text").str.replace(r"(?s)^(.{200}).+", "$1…"))
        fields = {"documents": len(self), "domain": self.domain, "groups": len(self.groups)}
        fields |= {"duplicates removed": self.duplicates} if self.duplicates else {}
        fields |= {f"share of {name}": f"{self.shares.get(name, 0):.1%}" for name in self.domains}
        left_out = [f"Left out {place}: {reason}" for place, reason in self.skipped[:5]]
        return card(
            self.name,
            fields | {"bytes": self.bytes, "left out": len(self.skipped)},
            kind="Corpus",
            notes=[*self.notes, *left_out],
            table=DisplayTable(first.columns, first.rows()),
        )


def _on_documents(function: Callable[[pl.DataFrame], Result], shard: Shard) -> Result:
    return function(shard.load())


def _labels(values: Iterable[object], what: str, length: int) -> pl.Series:
    """Convert the names or groups given to `from_texts` to a column, with one for each text."""
    labels = strings([str(value) for value in values], (f"Entry {n} of {what}" for n in count(1)))
    if len(labels) != length:
        raise TokenloomError(
            f"There are {length:,} texts but {len(labels):,} {what}. Give one for each text."
        )
    return labels
