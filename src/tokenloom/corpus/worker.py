"""Reading one task's files in a worker: telling what each is, and making shards of them."""

from __future__ import annotations

import glob
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import polars as pl

from tokenloom.corpus import limits
from tokenloom.corpus.cluster import stop_if_abandoned
from tokenloom.corpus.columns import ReadSettings
from tokenloom.corpus.files import (
    ARCHIVE,
    HEAD_BYTES,
    OTHER_DATA,
    OURS,
    PAPERWORK,
    SCRIPT,
    SOURCE,
    TABLE,
    File,
)
from tokenloom.corpus.shard import COLUMNS, SHARD_BYTES, Budget, Loader, Shard, prepare_rows
from tokenloom.corpus.tables import ArrowTable, ParquetTable, Table, arrow_batches
from tokenloom.corpus.text_tables import (
    header_of_text,
    read_delimited,
    read_json,
    read_json_lines,
    read_workbook,
    starts_as_json_lines,
)
from tokenloom.corpus.unpack import (
    DAMAGE,
    OFFICE,
    Member,
    cannot_be_read,
    decoded,
    lines_in,
    members,
    whole_lines,
)
from tokenloom.domains import DEFAULT_DOMAIN, DOMAINS, recognise
from tokenloom.domains.domain import Domain, FileContents, Preparation, Skipped
from tokenloom.errors import Option, TokenloomError
from tokenloom.manifests import DATASET_FOOTER, saved_with
from tokenloom.processes import run_in_pooled_child

_BYTES_FOR_A_NAME = 40
_CHILD_TIMEOUT_SECONDS = 24 * 3600

_PARQUET = re.compile(rb"PAR1[\x00-\x1f]")
_ARROW = re.compile(rb"ARROW1\0\0|\xff{4}..\0\0\x10\0\0\0", re.DOTALL)
_NOT_IN_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[|\{\r?\n)")
_STARTS_AS_A_TABLE = re.compile(rb'[-"\w .#/()\0\x80-\xff]{0,90}(?:\{|[\t,;|]\0?["\w\x80-\xff])')
_OUR_REPORT = re.compile(rb"<!doctype html>.{0,2000} tokenizer report</title>", re.DOTALL)
_UNREADABLE = re.compile(
    rb"(?P<archive>7z\xbc\xaf|Rar!\x1a)|(?P<pdf>%PDF-\d)|(?P<pointer>version https://git-lfs)"
)
_WAYS_OUT = {
    "archive": "is packed in a way that is not read. Unpack it, or use zip or tar.",
    "pdf": "is a PDF. Save its text as a text file.",
    "pointer": "is only a pointer. Fetch it with: git lfs pull",
}


class FileInfo(NamedTuple):
    """A file, or a sheet of one, that gave documents."""

    name: str
    domain: str
    explicit: bool
    options: tuple[str, ...]
    """The keywords of `read_corpus` that apply to its format."""
    column: str | None = None
    """The column of text, if the file is a table."""


class ReadResult(NamedTuple):
    """What one step of reading gave: a shard, files read, skipped entries or notes, or several."""

    domain: str | None = None
    shard: Shard | None = None
    files: Sequence[FileInfo] = ()
    skipped: Sequence[Skipped] = ()
    notes: Sequence[str] = ()
    table: str | None = None
    """The name of the table that all this is from, if it is from one."""
    failure: TokenloomError | None = None
    """Why that table cannot be read. Whether that ends the reading depends on the other files."""
    ours: Sequence[str] = ()
    """Patterns for the members of an archive that tokenloom saved."""


class _NamedFileError(TokenloomError):
    """A file that the user named cannot be prepared, which may show while another is read."""


def read_files(settings: ReadSettings, files: Sequence[File]) -> list[ReadResult]:
    """Read the files of one task."""
    reader = _Reader(settings)
    return [*spill(result for file in files for result in reader.read(file)), *reader.finish()]


def read_in_a_child(settings: ReadSettings, files: Sequence[File]) -> list[ReadResult]:
    """Do as `read_files` does, in a child process."""
    return run_in_pooled_child(partial(read_files, settings, files), seconds=_CHILD_TIMEOUT_SECONDS)


def spill(results: Iterable[ReadResult]) -> list[ReadResult]:
    """Collect results, moving documents to temporary files once the memory budget is spent."""
    budget, kept = Budget(), []
    for result in results:
        stop_if_abandoned()
        kept.append(result._replace(shard=result.shard and budget.keep_or_spill(result.shard)))
    return kept


# Tables


def tables_in(member: Member, settings: ReadSettings) -> Iterable[Table | Skipped] | None:
    """Open a member's tables, known by its ending or its content. Give `None` if it has none."""
    name, head = member.name, member.head
    if unreadable := _UNREADABLE.match(head):
        raise TokenloomError(_WAYS_OUT[str(unreadable.lastgroup)], place=name)
    if not member.explicit and PAPERWORK.search(name):
        return None
    ending = found[1].lower() if (found := TABLE.search(name)) else None
    # A browser may unpack a table as it downloads it, and keep the name.
    if ARCHIVE.search(name) and not (ending and head):
        raise TokenloomError("is cut off, or is not the archive that its ending says.", place=name)
    if _PARQUET.match(head) or ending == "parquet":
        table = ParquetTable(name, member.path or io.BytesIO(member.whole()), settings)
        return [Skipped(name, OURS) if DATASET_FOOTER in (table.metadata.metadata or ()) else table]
    if _ARROW.match(head) or ending in ("arrow", "feather"):
        return [
            ArrowTable(name, partial(arrow_batches, name, member.path or member.whole()), settings)
        ]
    if ending in ("xlsx", "xlsm"):
        return read_workbook(name, member.whole(), settings)
    if OFFICE.search(name):
        raise TokenloomError("is an office document. Save it as .xlsx, CSV or text.", place=name)
    if not (ending := ending or _format_of_text(member, settings)):
        return None
    if ending in ("csv", "tsv"):
        _start_of(member, settings.encoding, most_nuls=len(head) // 4)
        return [read_delimited(name, whole_lines(member, settings.encoding), settings)]
    if ending == "json" or _NOT_IN_LINES.match(head):
        data = member.whole(way_out="Save it as JSON Lines.")
        rows = read_json(name, "".join(decoded(name, [data], settings.encoding)), settings)
    else:
        rows = read_json_lines(name, lines_in(whole_lines(member, settings.encoding)))
    return [Table(name, rows, settings, "encoding")]


def _format_of_text(member: Member, settings: ReadSettings) -> str | None:
    """Recognise a table that lacks the ending, since its markup must not pass for a document."""
    name = member.name
    if not _STARTS_AS_A_TABLE.match(member.head) or SOURCE.search(name) or SCRIPT.search(name):
        return None
    try:
        start = _start_of(member, settings.encoding)
    except TokenloomError:
        return None
    if starts_as_json_lines(start, settings):
        return "jsonl"
    if not (header := header_of_text(start, settings)):
        return None
    # Without the name of its text, it is a table only to a user who may have meant it as one.
    is_meant = member.explicit and not (settings.domain or settings.lines)
    is_meant = is_meant and recognise(start) is DEFAULT_DOMAIN
    return "csv" if settings.text_names(header) or is_meant else None


def read_table(table: Table, explicit: bool, packed: float = math.inf) -> Iterator[ReadResult]:
    """Prepare a table's documents. `packed` is the size of its file, for the expansion limit."""
    result = partial(ReadResult, table=table.name)
    limits.check_expansion(table.name, packed, table.stated_bytes)
    if not (columns := table.choose_columns()):
        yield result(skipped=[Skipped(table.name, "It has no rows.")])
        return
    domain, preparation, size = columns.domain, table.settings.preparation, 0
    info = FileInfo(table.name, domain, explicit, table.options, columns.text)
    yield result(files=[info], notes=[*table.notes, *columns.notes])
    for documents, skipped, source in table.batches(columns):
        size += int(documents["text"].str.len_bytes().cast(pl.Int64).sum())
        limits.check_expansion(table.name, packed, size)
        rows = prepare_rows(documents, domain, preparation)
        again = source and partial(_prepared, source, domain, preparation)
        shard = Shard.of(rows.documents, again) if len(rows.documents) else None
        yield result(domain, shard, skipped=[*skipped, *rows.skipped])


def _prepared(source: Loader, domain: str, preparation: Preparation) -> pl.DataFrame:
    return prepare_rows(source(), domain, preparation).documents


# Any file


@dataclass
class _Reader:
    """The state of one task while its files are read.

    It gathers the documents of small files, since preparing pays off only for many at once.
    """

    settings: ReadSettings
    waiting: dict[str, list[tuple[str, str, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """The name, group and text of each document that is not yet in a shard, by domain."""
    waiting_bytes: int = 0
    added: int = 0
    """A count that rises as documents are added, to tell whether a file failed halfway."""
    files: list[FileInfo] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    must_succeed: set[str] = field(default_factory=set)
    """The explicitly named files, for which a problem in preparing is an error."""

    def read(self, file: File) -> Iterator[ReadResult]:
        """Read a file or each member of an archive, and yield shards as they fill."""
        try:
            for member in members(file):
                if isinstance(member, Skipped):
                    self.skipped.append(member)
                elif ours := _saved_with(member):
                    self.skipped.append(Skipped(member.name, OURS))
                    yield ReadResult(ours=ours)
                else:
                    yield from self._read_member(file, member)
        except OSError as error:
            yield self._failed(file.name, file.explicit, cannot_be_read(file.name, error))

    def finish(self) -> list[ReadResult]:
        """Give the last shards, and then the task's files, skipped entries and notes."""
        return [
            *self._flush(),
            ReadResult(files=self.files, skipped=self.skipped, notes=self.notes),
        ]

    def _read_member(self, file: File, member: Member) -> Iterator[ReadResult]:
        added_before = self.added
        try:
            if (tables := tables_in(member, self.settings)) is None:
                yield from self._read_document(member)
                return
            yield from self._flush()
            for table in tables:
                if isinstance(table, Skipped):
                    self.skipped.append(table)
                    continue
                try:
                    yield from read_table(table, member.explicit, file.size)
                except TokenloomError as error:
                    yield self._failed(table.name, member.explicit, error, is_table=True)
        except DAMAGE as error:
            raise cannot_be_read(file.name, error) from error
        except TokenloomError as error:
            # Half a file must not pass for the whole, and cannot be taken back.
            yield self._failed(member.name, member.explicit or self.added > added_before, error)

    def _read_document(self, member: Member) -> Iterator[ReadResult]:
        """Read a member that is not a table: a binary, a listing, lines, or one document."""
        name, preparation, encoding = member.name, self.settings.preparation, self.settings.encoding
        for domain in DOMAINS.values():
            if (
                domain.read_binary
                and domain.recognises_binary
                and domain.recognises_binary(member.head)
            ):
                self._expect(domain, member)
                contents = domain.read_binary(name, member.whole(), preparation)
                self.files.append(FileInfo(name, domain.name, member.explicit, ()))
                yield from self._add_all(domain, member, contents)
                return

        may_hold_nul = member.explicit and self.settings.domain == DEFAULT_DOMAIN.name
        start = _start_of(member, encoding, most_nuls=HEAD_BYTES * may_hold_nul)
        is_whole = len(member.head) < HEAD_BYTES
        if is_whole and not start:
            self.skipped.append(Skipped(name, "It is empty."))
            return
        domain = self._domain_of(member, start)
        if self.settings.lines and domain.is_prose:
            for number, line in enumerate(lines_in(whole_lines(member, encoding)), start=1):
                if line.strip():
                    yield from self._add(
                        domain, f"{name}, line {number}", name, line.rstrip("\r\n")
                    )
        elif domain.read_listing:
            text = "".join(decoded(name, [member.whole()], encoding))
            yield from self._add_all(domain, member, domain.read_listing(name, text, preparation))
        else:
            if not is_whole:
                data = member.whole(limits.DOCUMENT_BYTES, limits.DIVIDE_OR_READ_LINES)
                start = "".join(decoded(name, [data], encoding))
            self.must_succeed.update([name] * member.explicit)
            yield from self._add(domain, name, name, start)
        self.files.append(FileInfo(name, domain.name, member.explicit, ("encoding",)))

    def _domain_of(self, member: Member, start: str) -> Domain:
        """Recognise a member's domain, unless the one that the user asked for overrides that."""
        asked = DOMAINS.get(self.settings.domain or "")
        if asked and (asked is DEFAULT_DOMAIN or member.explicit):
            return asked
        found = recognise(start)
        self._expect(found, member)
        return found

    def _expect(self, found: Domain, member: Member) -> None:
        """Raise if the user asked for a domain other than the one that was found."""
        if self.settings.domain not in (None, found.name):
            raise TokenloomError(f"is {found.name}, not {self.settings.domain}.", place=member.name)

    def _add_all(
        self, domain: Domain, member: Member, contents: FileContents
    ) -> Iterator[ReadResult]:
        self.skipped += contents.skipped
        self.notes += contents.notes
        for name, text in contents.documents:
            yield from self._add(domain, name, member.name, text)

    def _add(self, domain: Domain, name: str, group: str, text: str) -> Iterator[ReadResult]:
        self.waiting[domain.name].append((name, group, text))
        self.added += 1
        self.waiting_bytes += len(text) + _BYTES_FOR_A_NAME
        if self.waiting_bytes > SHARD_BYTES:
            yield from self._flush()

    def _flush(self) -> Iterator[ReadResult]:
        """Turn the waiting documents into a shard for each domain."""
        waiting, self.waiting, self.waiting_bytes = self.waiting, defaultdict(list), 0
        for domain, rows in waiting.items():
            documents = pl.DataFrame(list(zip(*rows, strict=True)), COLUMNS, orient="col")
            if DOMAINS[domain].read_listing:
                # Listings and binaries were prepared as they were read.
                yield ReadResult(domain, Shard.of(documents))
                continue
            prepared = prepare_rows(documents, domain, self.settings.preparation)
            for name, problem, line in prepared.problems.iter_rows():
                if name in self.must_succeed:
                    reason = problem if line else f"cannot be prepared. {problem}"
                    raise _NamedFileError(reason, place=name, line=line)
            shard = Shard.of(prepared.documents) if len(prepared.documents) else None
            yield ReadResult(domain, shard, skipped=prepared.skipped)

    def _failed(
        self, name: str, is_fatal: bool, error: TokenloomError, *, is_table: bool = False
    ) -> ReadResult:
        """Raise for a file that must be read, report a table or archive, and skip any other."""
        if is_fatal or isinstance(error, limits.LimitError | _NamedFileError):
            raise error
        is_data = any(endings.search(name) for endings in (TABLE, ARCHIVE, OTHER_DATA))
        if is_table or (is_data and not PAPERWORK.search(name)):
            return ReadResult(table=name, failure=error)
        is_about_the_file = error.place == name and error.line is None
        reason = error.message_at("It") if is_about_the_file else error.message
        return ReadResult(skipped=[Skipped(name, reason)])


def _saved_with(member: Member) -> list[str]:
    """If a member is one of our reports or manifests, give patterns for all that came with it."""
    if _OUR_REPORT.match(member.head):
        return [glob.escape(member.name)]
    folder, slash, name = member.name.rpartition("/")
    return [glob.escape(folder) + slash + pattern for pattern in saved_with(name, member.head)]


def _start_of(member: Member, encoding: str, most_nuls: int = 0) -> str:
    """Decode a member's first bytes, or raise if it is not text."""
    is_whole = len(member.head) < HEAD_BYTES
    try:
        start = "".join(decoded(member.name, [member.head], encoding, final=is_whole))
        if start.count("\0") <= most_nuls:
            return start
    except TokenloomError:
        if b"\0" not in member.head:
            raise
    raise TokenloomError(
        "is neither text nor machine code of a known format. If it is text, read it with its ",
        Option("encoding"),
        ", or with ",
        Option("domain", DEFAULT_DOMAIN.name),
        ".",
        place=member.name,
    )
