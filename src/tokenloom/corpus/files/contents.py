"""Reading some files, each by what it turns out to hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from tokenloom.corpus import limits
from tokenloom.corpus.files.choices import Choices
from tokenloom.corpus.files.decoding import decoded, lines_of
from tokenloom.corpus.files.finding import File
from tokenloom.corpus.files.parts import Part, Seen, held, part_of
from tokenloom.corpus.files.tables import read_table
from tokenloom.corpus.files.unpacking import DAMAGE, HEAD_BYTES, Member, members
from tokenloom.corpus.shard import COLUMNS, SHARD_BYTES, Shard
from tokenloom.domains import DOMAINS, TEXT, recognise
from tokenloom.domains.domain import Contents, Domain, Skipped
from tokenloom.errors import TokenloomError

_BYTES_FOR_A_NAME = 40


def read_files(choices: Choices, files: Sequence[File]) -> list[Part]:
    """One task of a worker. A file that was named outright and cannot be read is an error."""
    reader = _Reader(choices)
    try:
        return [*held(part for file in files for part in reader.read(file)), *reader.finish()]
    except _FatalError as error:
        raise TokenloomError(str(error)) from None


@dataclass
class _Reader:
    """Gathers the documents of small files, since preparing pays off only for many at once."""

    choices: Choices
    waiting: dict[str, list[tuple[str, str, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    waiting_bytes: int = 0
    given: int = 0
    seen: list[Seen] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    must_succeed: set[str] = field(default_factory=set)

    def read(self, file: File) -> Iterator[Part]:
        for member in members(file, self._failed):
            given = self.given
            try:
                if table := read_table(file, member, self.choices):
                    yield from self._flush()
                    for part in table:
                        self.given += bool(part.shard)
                        yield part
                else:
                    yield from self._read_document(member)
            except (TokenloomError, *DAMAGE) as error:
                # Half a file must not pass for the whole, and cannot be taken back.
                self._failed(member.name, member.outright or self.given > given, error)

    def finish(self) -> list[Part]:
        return [*self._flush(), Part(seen=self.seen, skipped=self.skipped, notes=self.notes)]

    def _read_document(self, member: Member) -> Iterator[Part]:
        name, preparation, encoding = member.name, self.choices.preparation, self.choices.encoding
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
        if self.choices.lines and not domain.is_code:
            self.seen.append(Seen(name, domain.name, member.outright))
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
                way_out = "Divide it, or read each line as a document with --lines."
                start = "".join(
                    decoded(name, [member.whole(limits.DOCUMENT_BYTES, way_out)], encoding)
                )
            self.seen.append(Seen(name, domain.name, member.outright))
            self.must_succeed.update([name] * member.outright)
            yield from self._add(domain, name, name, start)

    def _start_of(self, member: Member, is_whole: bool) -> str:
        try:
            start = "".join(
                decoded(member.name, [member.head], self.choices.encoding, final=is_whole)
            )
        except TokenloomError:
            if b"\0" not in member.head:
                raise
            raise _not_text(member.name) from None
        if "\0" in start and not (member.outright and self.choices.domain == TEXT.name):
            raise _not_text(member.name)
        if is_whole and not start:
            raise _EmptyError
        return start

    def _domain_of(self, member: Member, start: str) -> Domain:
        asked = DOMAINS.get(self.choices.domain or "")
        if asked and (asked is TEXT or member.outright):
            return asked
        found = recognise(start)
        self._expect(found, member)
        return found

    def _expect(self, found: Domain, member: Member) -> None:
        if self.choices.domain not in (None, found.name):
            raise TokenloomError(f"{member.name} is {found.name}, not {self.choices.domain}.")

    def _add_all(self, domain: Domain, member: Member, contents: Contents) -> Iterator[Part]:
        self.seen.append(Seen(member.name, domain.name, member.outright))
        self.skipped += contents.skipped
        self.notes += contents.notes
        for name, text in contents.documents:
            yield from self._add(domain, name, member.name, text)

    def _add(self, domain: Domain, name: str, group: str, text: str) -> Iterator[Part]:
        self.waiting[domain.name].append((name, group, text))
        self.given += 1
        self.waiting_bytes += len(text) + _BYTES_FOR_A_NAME
        if self.waiting_bytes > SHARD_BYTES:
            yield from self._flush()

    def _flush(self) -> Iterator[Part]:
        waiting, self.waiting, self.waiting_bytes = self.waiting, defaultdict(list), 0
        for domain, rows in waiting.items():
            written = pl.DataFrame(list(zip(*rows, strict=True)), COLUMNS, orient="col")
            if DOMAINS[domain].read_listing:
                yield Part(domain, Shard.of(written))
                continue
            part = part_of(written, domain, self.choices.preparation)
            for place, reason in part.skipped:
                if place in self.must_succeed:
                    raise _FatalError(
                        f"{place}, {reason}" if reason.startswith("line") else f"{place}: {reason}"
                    )
            yield part

    def _failed(self, name: str, outright: bool, error: Exception) -> None:
        if isinstance(error, TokenloomError):
            message = str(error)
        else:
            message = f"{name} cannot be read: {getattr(error, 'strerror', None) or error}."
        if isinstance(error, _EmptyError):
            self.skipped.append(Skipped(name, "It is empty."))
        elif outright or isinstance(error, _FatalError | limits.LimitError):
            raise _FatalError(message) from error
        else:
            self.skipped.append(Skipped(name, message.replace(f"{name} ", "It ", 1)))


def _not_text(name: str) -> TokenloomError:
    return TokenloomError(
        f"{name} is neither text nor machine code of a known format. "
        "If it is text, give its --encoding, or --domain text."
    )


class _EmptyError(TokenloomError):
    """A file with nothing in it, which is no error even if it was named."""


class _FatalError(TokenloomError):
    """Ends the reading, whichever file is open when it is raised."""
