"""Tables of any format as shards of prepared documents."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import polars as pl

from tokenloom.corpus import limits
from tokenloom.corpus.files import parquet
from tokenloom.corpus.files.choices import Choices
from tokenloom.corpus.files.columns import Columns, choose_columns
from tokenloom.corpus.files.decoding import decoded, lines_of
from tokenloom.corpus.files.delimited import read_delimited
from tokenloom.corpus.files.finding import File
from tokenloom.corpus.files.json_records import read_json, read_json_lines
from tokenloom.corpus.files.parts import Part, Seen, part_of
from tokenloom.corpus.files.rows import PLACE, Row, Table, in_frames
from tokenloom.corpus.files.unpacking import Member
from tokenloom.corpus.preparing import prepare
from tokenloom.corpus.shard import Loader
from tokenloom.domains.domain import Skipped

_Rows = Iterator[Row | Skipped]
_NOT_IN_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[|\{\r?\n)")
_MOST_FRAMES_TO_PASS_OVER = 16
"""A worker that reads a frame for itself must decode those before it in the row group."""


def _delimited(member: Member, choices: Choices) -> _Rows:
    return read_delimited(member.name, lines_of(member, choices.encoding), choices.column)


def _json(member: Member, choices: Choices) -> _Rows:
    data = member.whole(way_out="Save it as JSON Lines.")
    text = "".join(decoded(member.name, [data], choices.encoding))
    return read_json(member.name, text, choices.column)


def _json_lines(member: Member, choices: Choices) -> _Rows:
    if _NOT_IN_LINES.match(member.head):
        return _json(member, choices)
    return read_json_lines(member.name, lines_of(member, choices.encoding))


TEXT_TABLES: dict[str, Callable[[Member, Choices], _Rows]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}


def read_table(file: File, member: Member, choices: Choices) -> Iterator[Part] | None:
    """None if the member is no table."""
    ending = member.name[member.name.rfind(".") :].lower()
    if parquet.SIGNATURE.match(member.head) or ending == ".parquet":
        return _read_parquet(file, member, choices)
    if rows_of := TEXT_TABLES.get(ending):
        return read_frames(
            member.name, member.outright, in_frames(rows_of(member, choices)), choices
        )
    return None


def read_frames(
    name: str, outright: bool, tables: Iterable[Table], choices: Choices
) -> Iterator[Part]:
    columns = None
    for rows, skipped in tables:
        if skipped:
            yield Part(skipped=skipped)
        if len(rows):
            if not columns:
                columns = choose_columns(name, rows, choices)
                yield _opening(name, outright, columns)
            yield part_of(columns.documents(name, rows), columns.domain, choices.preparation)
    if not columns:
        yield Part(skipped=[Skipped(name, "It has no rows.")])


def _opening(name: str, outright: bool, columns: Columns) -> Part:
    return Part(seen=[Seen(name, columns.domain, outright, columns)], notes=columns.notes)


def _read_parquet(file: File, member: Member, choices: Choices) -> Iterator[Part]:
    name = member.name
    is_the_file = name == file.name and member.stream.seekable()
    path = file.origin if is_the_file and isinstance(file.origin, str) else None
    with parquet.opened(name, path or io.BytesIO(member.whole())) as table:
        first = parquet.first_rows(name, table)
        if not len(first):
            yield Part(skipped=[Skipped(name, "It has no rows of text.")])
            return
        columns, size = choose_columns(name, first, choices), 0
        yield _opening(name, member.outright, columns)
        for run in parquet.runs(name, table, file.size, first):
            for number, documents in enumerate(_documents_in(name, table, run, columns)):
                size += int(documents["text"].str.len_bytes().cast(pl.Int64).sum())
                limits.check_expansion(name, file.size, size)
                source: Loader | None = None
                if path and number < _MOST_FRAMES_TO_PASS_OVER:
                    source = partial(_read_again, name, path, run, number, columns, choices)
                yield part_of(documents, columns.domain, choices.preparation, source)


def _documents_in(
    name: str, table: object, run: parquet.Run, columns: Columns
) -> Iterator[pl.DataFrame]:
    needed = sorted({columns.text, columns.name, columns.group or PLACE} - {PLACE})
    return (columns.documents(name, rows) for rows in parquet.frames(name, table, run, needed))


def _read_again(
    name: str, path: str, run: parquet.Run, number: int, columns: Columns, choices: Choices
) -> pl.DataFrame:
    with parquet.opened(name, path) as table:
        documents = next(islice(_documents_in(name, table, run, columns), number, None))
    return prepare(documents, columns.domain, choices.preparation).documents
