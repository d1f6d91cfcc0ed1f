"""Choosing which columns of a table hold each document's text, name and group.

Every table reader gives its rows in one shape, a DataFrame with a `PLACE` column. Unless the user
named the columns in `ReadSettings`, they are inferred from the column names and a sample of cells.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import polars as pl

from tokenloom.corpus.shard import SHARD_BYTES, strings
from tokenloom.domains import DEFAULT_DOMAIN, DOMAINS, domain_named, recognise
from tokenloom.domains.domain import Domain, Preparation, Skipped
from tokenloom.errors import Message, Option, TokenloomError

PLACE = "\0place"
"""The column that says where a row is in its file, under a name that no user's table has."""
NESTED = "\0nested"
"""Stands for a cell that holds a list, an object or bytes, in which the real text might be."""

_MOST_ROWS = 100_000
_MOST_KEYS = 200

# For inferring the columns.
_NESTED_TEXT_COLUMNS = ("body", "content", "conversation", "conversations", "messages")
_NAME_COLUMNS = ("section", "id", "name", "source", "path", "file")
_ROWS_LOOKED_AT = 200
_CELLS_RECOGNISED = 15
_LONGER_THAN_A_LABEL = 40
_MOST_LABELS = 30
_DATE = r"^(?:\w+,? )?(?:\d\d?\w*\.? \p{L}+\.?|\p{L}+\.? \d\d?\w*),? \d{4}(?:\W+[\d:]+\W*\w*)?$"


@dataclass(frozen=True)
class ReadSettings:
    """The arguments of `read_corpus` that every file's reader needs."""

    domain: str | None
    column: str | None
    group_column: str | None
    encoding: str
    lines: bool
    preparation: Preparation


class TableRow(NamedTuple):
    """One row of a table: where it is, for messages, and its cells by column name."""

    place: str
    cells: Mapping[str, str | None]


class RowBatch(NamedTuple):
    """Some rows of a file, and those among them that could not be read."""

    rows: pl.DataFrame
    skipped: list[Skipped]


@dataclass(frozen=True)
class Columns:
    """The columns that hold a table's documents, and the documents' domain.

    Columns are selected by position, since Polars takes a name such as "^a$" or "*" for a pattern.
    """

    text: str
    name: str
    group: str | None
    domain: str
    header: tuple[str, ...]
    """The names of all the table's columns."""
    notes: tuple[str, ...]

    def documents(self, file: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Select the `name`, `group` and `text` of each row. The default group is `file`."""

        def cells(column: str | None) -> pl.Expr:
            found = pl.nth(rows.columns.index(column)) if column in rows.columns else pl.lit(None)
            return found.cast(pl.String).replace(NESTED, None)

        return rows.select(
            name=cells(self.name).fill_null(cells(PLACE)),
            group=cells(self.group).str.strip_chars().fill_null(pl.lit(file)),
            text=cells(self.text),
        )


# Batches of rows


def in_batches(rows: Iterable[TableRow | Skipped]) -> Iterator[RowBatch]:
    """Gather rows into DataFrames of about a shard's size."""
    kept: list[TableRow] = []
    skipped: list[Skipped] = []
    size = 0
    for row in rows:
        if isinstance(row, Skipped):
            skipped.append(row)
            continue
        kept.append(row)
        size += sum(map(len, filter(None, row.cells.values())))
        if size > SHARD_BYTES or len(kept) == _MOST_ROWS:
            yield RowBatch(_frame(kept), skipped)
            kept, skipped, size = [], [], 0
    if kept or skipped:
        yield RowBatch(_frame(kept), skipped)


def _frame(rows: list[TableRow]) -> pl.DataFrame:
    places = [row.place for row in rows]
    # In JSON each row may bring keys of its own, which must not all become columns.
    keys = Counter(chain.from_iterable(row.cells for row in rows))
    common = {*rows[0].cells, *dict(keys.most_common(_MOST_KEYS))} if rows else set()
    names = filter(common.__contains__, keys)
    columns = {
        name: strings([row.cells.get(name) or None for row in rows], places) for name in names
    }
    return pl.DataFrame({PLACE: pl.Series(places, dtype=pl.String), **columns})


# Choosing the columns


def choose_columns(file: str, rows: pl.DataFrame, settings: ReadSettings) -> Columns:
    """Choose the columns of text, names and groups, and the domain, from a table's first rows."""
    spread = rows.gather_every(len(rows) // _ROWS_LOOKED_AT + 1)
    strings = {
        column.name: column.alias("cells").drop_nulls()
        for column in spread
        if column.name != PLACE and column.dtype == pl.String
    }
    nested = [name for name, cells in strings.items() if 2 * (cells == NESTED).sum() > len(cells)]
    strings = {name: cells for name, cells in strings.items() if name not in nested}
    others = [column for column in rows.columns if column != PLACE]
    group = settings.group_column and _named(file, settings.group_column, others, "group_column")
    candidates = {name: cells for name, cells in strings.items() if name != group}
    if settings.column:
        text = _named(file, settings.column, list(strings), "column")
    else:
        text = _text_column(file, candidates, nested)
    domain = settings.domain or _domain_of(text, strings[text])

    known = {key_of(name): name for name in others if name not in (text, group)}
    usual_group = known.get(key) if (key := domain_named(domain).group_column) else None
    if not group and usual_group in strings:
        group = usual_group
    # Row numbers name nothing, unless they tie the groups' translations together.
    names = [
        known[key]
        for key in _NAME_COLUMNS
        if key in known and (settings.group_column or _has_letters(strings.get(known[key])))
    ]
    notes = []
    if not settings.column and key_of(text) not in text_columns():
        notes.append(f'The documents are those of the column "{text}".')
    labels = [name for name, cells in strings.items() if name != text and _is_a_few_labels(cells)]
    if labels and not group:
        advice = f'For metrics by "{labels[0]}", name that column with '
        notes.append(Message(advice, Option("group_column"), "."))
    name = names[0] if names else PLACE
    return Columns(text, name, group or None, domain, tuple(others), tuple(notes))


def text_columns() -> dict[str, Domain]:
    """List the usual names for a column of documents, each with its domain."""
    return {domain.text_column: domain for domain in DOMAINS.values() if domain.text_column}


def key_of(column: str) -> str:
    """Normalize a column's name for comparison, ignoring letter case and outer spaces."""
    return column.strip().casefold()


def _named(file: str, asked: str, columns: list[str], keyword: str) -> str:
    """Find the column that the user named with the option `keyword`, or raise."""
    alike = [column for column in columns if key_of(column) == key_of(asked)]
    if not alike:
        raise TokenloomError(
            f'has no column "{asked}" for ',
            Option(keyword),
            f". It has: {_quoted(columns) or 'none'}.",
            place=file,
        )
    return asked if asked in alike else alike[0]


def _text_column(file: str, columns: dict[str, pl.Series], nested: list[str]) -> str:
    """Infer which column holds the documents, or raise if that is in doubt."""
    by_name = [name for name, cells in columns.items() if _is_text_by_name(name, cells)]
    with_letters = [name for name, cells in columns.items() if _has_letters(cells)]
    prose = [name for name in with_letters if _is_prose(columns[name])]
    unlike_labels = [name for name in with_letters if key_of(name) not in _NAME_COLUMNS]
    fitting = by_name or prose or unlike_labels or (list(columns) if len(columns) == 1 else [])

    # The documents may be in a column that cannot be judged, and a label must not pass for them.
    unjudged = nested + [
        name for name, cells in columns.items() if not len(cells) and not name.isdigit()
    ]
    is_likely = any(key_of(name) in (*text_columns(), *_NESTED_TEXT_COLUMNS) for name in unjudged)
    if (
        unjudged
        and not by_name
        and (is_likely or not any(_is_long(columns[name]) for name in prose))
    ):
        raise TokenloomError(
            f"may have its text in {_quoted(unjudged)}, where the first rows hold lists, "
            "objects, bytes or nothing. Choose a column of strings with ",
            Option("column"),
            ", or save the text as one.",
            place=file,
        )
    if not fitting:
        raise TokenloomError(
            "has no column of text. Choose one with ", Option("column"), ".", place=file
        )
    if len(fitting) > 1:
        count = "two" if len(fitting) == 2 else len(fitting)
        raise TokenloomError(
            f"has {count} columns of text, {_quoted(fitting)}. Choose one with ",
            Option("column"),
            ".",
            place=file,
        )
    return fitting[0]


def _is_text_by_name(column: str, cells: pl.Series) -> bool:
    """Say whether a column has a domain's usual name, and cells that agree with it.

    The name is not enough: a "program" may be a course of study.
    """
    domain = text_columns().get(key_of(column))
    return domain is not None and (
        domain is DEFAULT_DOMAIN or _domain_of(column, cells) == domain.name
    )


def _is_a_few_labels(cells: pl.Series) -> bool:
    return 1 < cells.n_unique() <= min(_MOST_LABELS, len(cells) // 5)


def _is_long(cells: pl.Series) -> bool:
    return cells.str.len_bytes().sum() > _LONGER_THAN_A_LABEL * len(cells)


def _has_letters(cells: pl.Series | None) -> bool:
    return cells is not None and 2 * cells.str.contains(r"\p{L}\p{L}|\p{L}\d").sum() > len(cells)


def _is_prose(cells: pl.Series) -> bool:
    """Say whether many cells hold several words, or a script that is written without spaces."""
    words = r"\p{L}\S*\s+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{4}"
    return 3 * (cells.str.contains(words) & ~cells.str.contains(_DATE)).sum() > len(cells)


def _domain_of(column: str, cells: pl.Series) -> str:
    """Recognise a column's domain from its name, or else by a vote of some of its cells."""
    if (by_name := text_columns().get(key_of(column))) and by_name.trusts_text_column:
        return by_name.name
    spread = cells.gather_every(len(cells) // _CELLS_RECOGNISED + 1)
    votes = Counter(recognise(cell).name for cell in spread)
    return votes.most_common(1)[0][0] if votes else DEFAULT_DOMAIN.name


def _quoted(names: list[str]) -> str:
    quoted = [f'"{name}"' for name in names[:20]]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
