"""Reading one task's files in a worker: recognising their domains, and making shards of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from tokenloom.corpus import limits
from tokenloom.corpus.columns import ReadSettings
from tokenloom.corpus.files import DAMAGE, HEAD_BYTES, File, Member, decoded, lines_of, members
from tokenloom.corpus.shard import COLUMNS, SHARD_BYTES, Shard, prepare_rows
from tokenloom.corpus.tables import FileInfo, ReadResult, as_result, read_table, spill
from tokenloom.domains import DEFAULT_DOMAIN, DOMAINS, recognise
from tokenloom.domains.domain import Domain, FileContents, Skipped
from tokenloom.errors import Option, TokenloomError
from tokenloom.processes import run_in_pooled_child

_BYTES_FOR_A_NAME = 40
_CHILD_TIMEOUT_SECONDS = 24 * 3600


class _EmptyError(TokenloomError):
    """A file is empty. It is skipped even if the user named it."""


class _FatalError(Exception):
    """Carries an error out of the reader, past the handlers that would skip a file for it."""

    def __init__(self, error: TokenloomError) -> None:
        self.error = error


def read_files(settings: ReadSettings, files: Sequence[File]) -> list[ReadResult]:
    """Read the files of one task.

    A file that cannot be read is skipped, unless the user named it explicitly.
    """
    reader = _Reader(settings)
    try:
        return [*spill(result for file in files for result in reader.read(file)), *reader.finish()]
    except _FatalError as fatal:
        raise fatal.error from None


def read_in_a_child(settings: ReadSettings, files: Sequence[File]) -> list[ReadResult]:
    """Do as `read_files` does, in a child process."""
    return run_in_pooled_child(partial(read_files, settings, files), seconds=_CHILD_TIMEOUT_SECONDS)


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
        for member in members(file, self._failed):
            added_before = self.added
            try:
                if table := read_table(file, member, self.settings):
                    yield from self._flush()
                    for result in table:
                        self.added += bool(result.shard)
                        yield result
                else:
                    yield from self._read_document(member)
            except (TokenloomError, *DAMAGE) as error:
                # Half a file must not pass for the whole, and cannot be taken back.
                self._failed(member.name, member.explicit or self.added > added_before, error)

    def finish(self) -> list[ReadResult]:
        """Give the last shards, and then the task's files, skipped entries and notes."""
        return [
            *self._flush(),
            ReadResult(files=self.files, skipped=self.skipped, notes=self.notes),
        ]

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
                yield from self._add_all(domain, member, contents)
                return

        is_whole = len(member.head) < HEAD_BYTES
        start = self._start_of(member, is_whole)
        domain = self._domain_of(member, start)
        if self.settings.lines and domain.is_prose:
            self.files.append(FileInfo(name, domain.name, member.explicit))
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
            self.files.append(FileInfo(name, domain.name, member.explicit))
            self.must_succeed.update([name] * member.explicit)
            yield from self._add(domain, name, name, start)

    def _start_of(self, member: Member, is_whole: bool) -> str:
        """Decode a member's first bytes, or raise if it is empty or is not text."""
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
        self.files.append(FileInfo(member.name, domain.name, member.explicit))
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
