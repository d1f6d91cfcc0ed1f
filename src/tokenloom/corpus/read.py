"""`read_corpus`: whatever a user has, as one corpus."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import polars as pl

from tokenloom.atomic import AnyPath
from tokenloom.corpus import limits
from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.columns import NESTED, ReadSettings, TableRow, in_batches
from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.files import (
    DAMAGE,
    HEAD_BYTES,
    File,
    Member,
    check_encoding,
    decoded,
    find_files,
    lines_of,
    members,
    printable,
)
from tokenloom.corpus.samples import sample_named
from tokenloom.corpus.shard import COLUMNS, SHARD_BYTES, Shard, prepare_rows
from tokenloom.corpus.tables import FileInfo, ReadResult, as_result, read_batches, read_table, spill
from tokenloom.domains import DEFAULT_DOMAIN, DOMAINS, domain_named, recognise
from tokenloom.domains.domain import Contents, Domain, Preparation, Skipped
from tokenloom.errors import Message, Option, TokenloomError
from tokenloom.processes import run_isolated
from tokenloom.progress import track

if TYPE_CHECKING:
    import pandas as pd


Source = AnyPath | BinaryIO

_COST_OF_A_FILE = 400
"""In bytes of text, so that a task of tiny files is no longer than any other."""
_MANY_FILES = 10_000
_PATIENCE_SECONDS = 24 * 3600
_REASONS_SHOWN = 3


def read_corpus(
    source: Source | Iterable[Source] | pd.DataFrame | pd.Series[Any],
    *,
    domain: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    group_column: str | None = None,
    lines: bool = False,
    architecture: str | None = None,
    mask_addresses: bool = False,
    deduplicate: bool = False,
    special_tokens: Sequence[str] = (),
    executor: Executor | None = None,
) -> Corpus:
    """Read files, folders, globs, archives, open files or a pandas table.

    Whatever is left out is in the result's `skipped`, with its place and reason.

    >>> corpus = read_corpus("sample/loda")
    >>> corpus.domain, len(corpus) > 100
    ('loda', True)
    """
    check_encoding(encoding := encoding or "UTF-8")
    special = (special_tokens,) if isinstance(special_tokens, str) else tuple(special_tokens)
    preparation = Preparation(architecture, mask_addresses, special)
    settings = ReadSettings(
        domain and domain_named(domain).name, column, group_column, encoding, lines, preparation
    )
    table: Any = source
    if hasattr(source, "iloc"):
        name = str(getattr(source, "name", None) or "table") if table.ndim == 1 else "table"
        corpus = _assemble(
            name,
            spill(read_batches(name, True, in_batches(_rows_of(name, table)), settings)),
            settings,
        )
    else:
        is_one = (
            isinstance(source, str | os.PathLike)
            or hasattr(source, "read")
            or not isinstance(source, Iterable)
        )
        corpus = _read_sources([table] if is_one else list(table), settings, executor)
    return corpus.deduplicated() if deduplicate else corpus


def _read_sources(
    sources: list[Source], settings: ReadSettings, executor: Executor | None
) -> Corpus:
    if not sources:
        raise TokenloomError("There is nothing to read: no file or folder was named.")
    name = _name_of(sources)
    files, skipped = find_files([file for one in sources for file in _resolved(one)])
    files, papers = without_paperwork(files)
    tasks = list(_tasks(files))
    # Opening small files is mostly Python's own work, which threads make slower.
    work = _read_in_a_child if executor is None and len(files) > _MANY_FILES else read_files

    def read(settings: ReadSettings) -> list[ReadResult]:
        done = map_in_order(partial(work, settings), tasks, executor)
        return spill(chain.from_iterable(track(done, "Reading", len(tasks))))

    parts = read(settings)
    seen = [file for part in parts for file in part.seen]
    if one_domain(seen) == DEFAULT_DOMAIN.name and any(
        file.domain != DEFAULT_DOMAIN.name for file in seen
    ):
        parts = read(replace(settings, domain=DEFAULT_DOMAIN.name))
    return _assemble(name, [ReadResult(skipped=skipped + papers), *parts], settings)


def _read_in_a_child(settings: ReadSettings, files: Sequence[File]) -> list[ReadResult]:
    return run_isolated(partial(read_files, settings, files), seconds=_PATIENCE_SECONDS)


def _resolved(source: Source) -> Sequence[Source]:
    sample = sample_named(source)
    return sample.files() if sample else [source]


def _name_of(sources: Sequence[Source]) -> str:
    first = sources[0]
    if sample_named(first):
        name = str(first)
    else:
        is_path = isinstance(first, str | os.PathLike)
        path = Path(str(first if is_path else getattr(first, "name", "upload"))).absolute()
        # A pattern alone says little, so it keeps its folder.
        name = printable("/".join(Path(os.path.normpath(path)).parts[-1 - ("*" in path.name) :]))
    return name if len(sources) == 1 else f"{name} and {len(sources) - 1:,} more"


def _tasks(files: Sequence[File]) -> Iterator[Sequence[File]]:
    start = size = 0
    for end, file in enumerate(files, start=1):
        size += file.size + _COST_OF_A_FILE
        # A compressed table or a binary gives several times its size in text.
        if size > SHARD_BYTES / 4 or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _rows_of(name: str, table: Any) -> Iterator[TableRow]:
    frame = table.to_frame(name) if table.ndim == 1 else table
    columns = [str(column) for column in frame.columns]
    for label, *cells in frame.astype(object).where(frame.notna(), None).itertuples():
        yield TableRow(f"{name}, row {label}", dict(zip(columns, map(_cell, cells), strict=True)))


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return NESTED if isinstance(value, Iterable) else str(value)


def _assemble(name: str, parts: Sequence[ReadResult], settings: ReadSettings) -> Corpus:
    seen = [file for part in parts for file in part.seen]
    domain = settings.domain or one_domain(seen)
    shards = tuple(part.shard for part in parts if part.shard and part.domain == domain)
    skipped = [entry for part in parts for entry in part.skipped]
    skipped += [
        Skipped(file.name, f"It is {file.domain}, not {domain}.")
        for file in seen
        if file.domain != domain
    ]
    if not shards:
        reasons = [Message(f" {place}: ", reason) for place, reason in skipped[:_REASONS_SHOWN]]
        raise TokenloomError(f"There is nothing to train on: {name} holds no documents.", *reasons)
    require_the_same_columns(seen)
    if (settings.column or settings.group_column) and not any(file.columns for file in seen):
        raise TokenloomError(
            f"A column was named, which is for tables, and {name} holds none. "
            "Leave it out, or give the file the ending .csv, .tsv or .jsonl."
        )
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    return Corpus(name, domain, shards, settings.preparation, skipped, notes)


_BYTES_FOR_A_NAME = 40


def read_files(settings: ReadSettings, files: Sequence[File]) -> list[ReadResult]:
    """One task of a worker. A file that was named explicitly and cannot be read is an error."""
    reader = _Reader(settings)
    try:
        return [*spill(part for file in files for part in reader.read(file)), *reader.finish()]
    except _FatalError as fatal:
        raise fatal.error from None


@dataclass
class _Reader:
    """Gathers the documents of small files, since preparing pays off only for many at once."""

    settings: ReadSettings
    waiting: dict[str, list[tuple[str, str, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    waiting_bytes: int = 0
    given: int = 0
    seen: list[FileInfo] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    must_succeed: set[str] = field(default_factory=set)

    def read(self, file: File) -> Iterator[ReadResult]:
        for member in members(file, self._failed):
            given = self.given
            try:
                if table := read_table(file, member, self.settings):
                    yield from self._flush()
                    for part in table:
                        self.given += bool(part.shard)
                        yield part
                else:
                    yield from self._read_document(member)
            except (TokenloomError, *DAMAGE) as error:
                # Half a file must not pass for the whole, and cannot be taken back.
                self._failed(member.name, member.explicit or self.given > given, error)

    def finish(self) -> list[ReadResult]:
        return [*self._flush(), ReadResult(seen=self.seen, skipped=self.skipped, notes=self.notes)]

    def _read_document(self, member: Member) -> Iterator[ReadResult]:
        name, preparation, encoding = member.name, self.settings.preparation, self.settings.encoding
        for domain in DOMAINS.values():
            if (
                domain.read_binary
                and domain.recognises_binary
                and domain.recognises_binary(member.head)
            ):
                self._expect(domain, member)
                contents = domain.read_binary(name, member.whole(), preparation)
                yield from self._add_all(domain, member, contents)
                return

        is_whole = len(member.head) < HEAD_BYTES
        start = self._start_of(member, is_whole)
        domain = self._domain_of(member, start)
        if self.settings.lines and domain.is_prose:
            self.seen.append(FileInfo(name, domain.name, member.explicit))
            for number, line in enumerate(lines_of(member, encoding), start=1):
                if line.strip():
                    yield from self._add(
                        domain, f"{name}, line {number}", name, line.removesuffix("\n")
                    )
        elif domain.read_listing:
            text = "".join(decoded(name, [member.whole()], encoding))
            yield from self._add_all(domain, member, domain.read_listing(name, text, preparation))
        else:
            if not is_whole:
                start = "".join(
                    decoded(
                        name,
                        [member.whole(limits.DOCUMENT_BYTES, limits.DIVIDE_OR_READ_LINES)],
                        encoding,
                    )
                )
            self.seen.append(FileInfo(name, domain.name, member.explicit))
            self.must_succeed.update([name] * member.explicit)
            yield from self._add(domain, name, name, start)

    def _start_of(self, member: Member, is_whole: bool) -> str:
        try:
            start = "".join(
                decoded(member.name, [member.head], self.settings.encoding, final=is_whole)
            )
        except TokenloomError:
            if b"\0" not in member.head:
                raise
            raise _not_text(member.name) from None
        if "\0" in start and not (member.explicit and self.settings.domain == DEFAULT_DOMAIN.name):
            raise _not_text(member.name)
        if is_whole and not start:
            raise _EmptyError
        return start

    def _domain_of(self, member: Member, start: str) -> Domain:
        asked = DOMAINS.get(self.settings.domain or "")
        if asked and (asked is DEFAULT_DOMAIN or member.explicit):
            return asked
        found = recognise(start)
        self._expect(found, member)
        return found

    def _expect(self, found: Domain, member: Member) -> None:
        if self.settings.domain not in (None, found.name):
            raise TokenloomError(f"is {found.name}, not {self.settings.domain}.", place=member.name)

    def _add_all(self, domain: Domain, member: Member, contents: Contents) -> Iterator[ReadResult]:
        self.seen.append(FileInfo(member.name, domain.name, member.explicit))
        self.skipped += contents.skipped
        self.notes += contents.notes
        for name, text in contents.documents:
            yield from self._add(domain, name, member.name, text)

    def _add(self, domain: Domain, name: str, group: str, text: str) -> Iterator[ReadResult]:
        self.waiting[domain.name].append((name, group, text))
        self.given += 1
        self.waiting_bytes += len(text) + _BYTES_FOR_A_NAME
        if self.waiting_bytes > SHARD_BYTES:
            yield from self._flush()

    def _flush(self) -> Iterator[ReadResult]:
        waiting, self.waiting, self.waiting_bytes = self.waiting, defaultdict(list), 0
        for domain, rows in waiting.items():
            written = pl.DataFrame(list(zip(*rows, strict=True)), COLUMNS, orient="col")
            if DOMAINS[domain].read_listing:
                yield ReadResult(domain, Shard.of(written))
                continue
            prepared = prepare_rows(written, domain, self.settings.preparation)
            for name, problem, line in prepared.problems.iter_rows():
                if name in self.must_succeed:
                    reason = problem if line else f"cannot be prepared. {problem}"
                    raise _FatalError(TokenloomError(reason, place=name, line=line))
            yield as_result(prepared, domain)

    def _failed(self, name: str, explicit: bool, cause: Exception) -> None:
        """List a file as skipped, or end the reading if it may not be skipped."""
        if isinstance(cause, _EmptyError):
            self.skipped.append(Skipped(name, "It is empty."))
            return
        if isinstance(cause, TokenloomError):
            error = cause
        else:
            why = getattr(cause, "strerror", None) or cause
            error = TokenloomError(f"cannot be read: {why}.", place=name)
        if explicit or isinstance(error, limits.LimitError):
            raise _FatalError(error)
        is_about_the_file = error.place == name and error.line is None
        self.skipped.append(
            Skipped(name, error.message_at("It") if is_about_the_file else error.message)
        )


def _not_text(name: str) -> TokenloomError:
    return TokenloomError(
        "is neither text nor machine code of a known format. If it is text, read it with its ",
        Option("encoding"),
        ", or with ",
        Option("domain", DEFAULT_DOMAIN.name),
        ".",
        place=name,
    )


class _EmptyError(TokenloomError):
    """A file with nothing in it, which is no error even if it was named."""


class _FatalError(Exception):
    """Carries an error out of the reader, past the handlers that would skip a file for it."""

    def __init__(self, error: TokenloomError) -> None:
        self.error = error


_PROSE = re.compile(r"\.(?:txt|text|md|rst)$", re.IGNORECASE)
_PAPERWORK = re.compile(
    r"(?:^|/)(?:readme|licen[cs]e|copying|notice|changelog|contributing|authors|cmakelists"
    r"|dataset_infos?\.json)(?:\.(?!csv|tsv|json|ndjson|parquet)\w+)?$",
    re.IGNORECASE,
)
_TABLE = re.compile(r"\.(?:csv|tsv|jsonl?|ndjson|parquet)(?:\.gz)?$", re.IGNORECASE)
_RARE = 10
"""Files that are outnumbered this many times do not make a mixture."""
_OTHER_FILES_FOR_EACH_OF_CODE = 5


def without_paperwork(files: list[File]) -> tuple[list[File], list[Skipped]]:
    """A folder of tables is a dataset, and its README is none of its documents."""
    papers = {file.name for file in files if not file.explicit and _PAPERWORK.search(file.name)}
    others = [file for file in files if file.name not in papers]
    if not papers or not any(_TABLE.search(file.name) for file in others):
        return files, []
    return others, [Skipped(name, "It describes the data beside it.") for name in sorted(papers)]


def require_the_same_columns(files: Sequence[FileInfo]) -> None:
    first: dict[tuple[str, ...], tuple[str, str]] = {}
    for file in files:
        if file.columns:
            name, text = first.setdefault(file.columns.header, (file.name, file.columns.text))
            if text != file.columns.text:
                raise TokenloomError(
                    f'The text seems to be in "{text}" in {name}, but in "{file.columns.text}" in '
                    f"{file.name}. Choose one with ",
                    Option("column"),
                    ".",
                )


def one_domain(files: Sequence[FileInfo]) -> str:
    found: dict[str, list[FileInfo]] = defaultdict(list)
    for file in files:
        found[file.domain].append(file)
    code = [domain for domain in found if domain != DEFAULT_DOMAIN.name]
    texts = found.get(DEFAULT_DOMAIN.name, [])
    if _only_quote_code([file for domain in code for file in found[domain]], texts):
        return DEFAULT_DOMAIN.name
    if len(code) == 1 and _only_accompany(texts, found[code[0]]):
        return code[0]
    kinds = "; ".join(
        f"{domain} in {same[0].name}" + (f" and {len(same) - 1:,} more" if len(same) > 1 else "")
        for domain, same in sorted(found.items())
    )
    raise TokenloomError(
        f"The files are of more than one domain: {kinds}. Name only those of one domain, "
        "or choose it with ",
        Option("domain"),
        ".",
    )


def _only_quote_code(code: Sequence[FileInfo], texts: Sequence[FileInfo]) -> bool:
    """Among many pages of prose, the odd one may hold nothing but an example."""
    are_pages = all(_PROSE.search(file.name) and not file.explicit for file in code)
    return are_pages and len(code) * _RARE <= len(texts)


def _only_accompany(texts: Sequence[FileInfo], code: Sequence[FileInfo]) -> bool:
    if any(file.explicit for file in texts):
        return False
    if any(domain_named(file.domain).is_in_collection(file.name) for file in code):
        return True
    others = [file for file in texts if not _PAPERWORK.search(file.name)]
    prose = [file for file in others if file.columns or _PROSE.search(file.name)]
    return (
        len(prose) * _RARE <= len(code) and len(others) <= len(code) * _OTHER_FILES_FOR_EACH_OF_CODE
    )
