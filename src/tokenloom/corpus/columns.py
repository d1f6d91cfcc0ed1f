"""Choosing which columns of a table hold each document's text, name and group.

The column of text is the one that was given, else the one with a usual name, else the only one
that holds strings. In any other case we ask.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import orjson
import regex

from tokenloom.domains import DEFAULT_DOMAIN, DOMAINS, domain_named, recognise
from tokenloom.domains.domain import Domain, Preparation
from tokenloom.errors import Message, Option, TokenloomError

Record = Mapping[str, object]
"""A row's cells by column name."""

_NAME_COLUMNS = ("section", "id", "name", "source", "path", "file")
_SAID = ("content", "value", "text")
"""The keys under which a turn of a conversation, or a part of one, holds what is said."""
_ROLES = {"human": "user", "gpt": "assistant"}
"""The roles that ShareGPT's conversations name otherwise, under the key "from"."""
_WORD = regex.compile(r"\p{L}[\p{L}\d]")
_CELLS_RECOGNISED = 15
_MOST_LABELS = 30


@dataclass(frozen=True, kw_only=True)
class ReadSettings:
    """The arguments of `read_corpus` that every file's reader needs."""

    domain: str | None = None
    column: str | None = None
    group_column: str | None = None
    header: bool = True
    encoding: str = "UTF-8"
    lines: bool = False
    preparation: Preparation = Preparation()  # noqa: RUF009 (it is frozen)

    def text_names(self, names: Iterable[str]) -> list[str]:
        """Pick the names that are the given `column` or, if there is none, a usual one."""
        wanted = {key_of(self.column)} if self.column else usual_names()
        return [name for name in names if key_of(name) in wanted]


class Number(str):
    """A number in JSON, kept as it is written. A column of them is no column of strings."""


@dataclass(frozen=True)
class Columns:
    """The columns that hold a table's documents, and the documents' domain."""

    text: str
    name: str | None
    group: str | None
    domain: str
    notes: tuple[str, ...]


def usual_names() -> dict[str, Domain]:
    """List the usual names for a column of documents, each with its domain."""
    own = {domain.text_column: domain for domain in DOMAINS.values() if domain.text_column}
    return own | dict.fromkeys(("content", "messages"), DEFAULT_DOMAIN)


def key_of(column: str) -> str:
    """Normalize a column's name for comparison, ignoring letter case and outer spaces."""
    return column.strip().casefold()


def choose_columns(file: str, records: Sequence[Record], settings: ReadSettings) -> Columns:
    """Choose the columns of text, names and groups, and the domain, from a table's first rows."""
    names = names_in(records)
    group = settings.group_column and _named(file, settings.group_column, names, "group_column")
    if settings.column:
        text = _named(file, settings.column, names, "column")
    else:
        text = _text_column(file, [name for name in names if name != group], records, settings)

    def strings(name: str) -> list[str]:
        return [cell for record in records if type(cell := record.get(name)) is str and cell]

    domain = settings.domain or _domain_of(text, strings(text))
    promised = usual_names().get(key_of(text), DEFAULT_DOMAIN)
    if promised.prepares and promised.name != domain and not (settings.column or settings.domain):
        # A "program" may as well be a course of study.
        require_one_column(file, list(dict.fromkeys([text, *columns_of_text(records)])))

    others = {key_of(name): name for name in names if name not in (text, group)}
    group = group or others.get(domain_named(domain).group_column or "\0")
    # Row numbers name nothing, unless they tie the groups' translations together.
    naming = (
        others[key]
        for key in _NAME_COLUMNS
        if key in others and (settings.group_column or _are_words(strings(others[key])))
    )
    notes = []
    if not (settings.column or settings.text_names([text]) or len(names) == 1):
        notes.append(f'The documents are those of the column "{text}".')
    if any(isinstance(record.get(text), list) for record in records):
        notes.append(
            "Each conversation is a document. Training and metrics count what is said, and a "
            "dataset has it in the tokenizer's chat template."
        )
    labels = (name for name in others.values() if _are_a_few_labels(strings(name)))
    if not group and (label := next(labels, None)):
        advice = f'For metrics by "{label}", name that column with '
        notes.append(Message(advice, Option("group_column"), "."))
    return Columns(text, next(naming, None), group, domain, tuple(notes))


def names_in(records: Iterable[Record]) -> list[str]:
    """List the names of the columns in order. In JSON, each row may bring its own."""
    return list(dict.fromkeys(chain.from_iterable(records)))


def columns_of_text(records: Sequence[Record]) -> list[str]:
    """List the columns that may hold the documents, which includes any that are empty so far."""
    filled = {name for record in records for name, cell in record.items() if cell is not None}
    fitting = {name for record in records for name, cell in record.items() if holds_text(cell)}
    return [name for name in names_in(records) if name in fitting or name not in filled]


def holds_text(cell: object) -> bool:
    """Say whether a cell is a string or bytes, or has one somewhere inside."""
    if isinstance(cell, list | dict):
        return any(map(holds_text, cell.values() if isinstance(cell, dict) else cell))
    return isinstance(cell, str | bytes) and not isinstance(cell, Number)


def text_of(cell: object) -> str | None:
    r"""Give a cell as text. Raises `TypeError` for bytes, or a list that is no conversation.

    >>> text_of([{"role": "user", "content": "Warp?"}, {"from": "gpt", "value": "Weft."}])
    'Warp?\n\nWeft.'
    """
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, list) and all(isinstance(turn, dict) for turn in cell):
        said = [turn[key] for turn in cell for key in _SAID if key in turn]
        if said or not cell:
            return "\n\n".join(filter(None, map(text_of, said)))
    if isinstance(cell, Iterable):
        raise TypeError
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def messages_in(cell: object) -> str | None:
    """Give a conversation's messages as JSON, or `None` if the cell names no roles.

    The cell must be one that `text_of` takes. Raises `TypeError` if JSON cannot hold it.

    >>> messages_in([{"from": "gpt", "value": "Weft."}])
    '[{"role":"assistant","content":"Weft."}]'
    """
    if not isinstance(cell, list):
        return None
    messages = [_message(turn) for turn in cell]
    if not any("role" in message for message in messages):
        return None
    return orjson.dumps(messages, _as_json, orjson.OPT_PASSTHROUGH_SUBCLASS).decode()


def _message(turn: Record) -> dict[str, object]:
    """Give a turn the keys that chat templates read, and keep its others, such as tool calls."""
    # Parquet fills in null for each key that only other turns have, and templates test for keys.
    rest = {key: value for key, value in turn.items() if value is not None}
    role = rest.pop("role", None) or _ROLES.get(str(name := rest.pop("from", None)), name)
    content = "\n\n".join(filter(None, (text_of(rest.pop(key, None)) for key in _SAID)))
    return ({"role": role} if role else {}) | {"content": str(content)} | rest


def _as_json(value: object) -> object:
    if isinstance(value, Number):
        return orjson.Fragment(str(value))
    return value.tolist() if hasattr(value, "tolist") else str(value)


def require_one_column(file: str, fitting: Sequence[str]) -> None:
    """Ask for the column of text, unless exactly one fits."""
    if len(fitting) != 1:
        count = {0: "no", 2: "two"}.get(len(fitting), len(fitting))
        listed = f", {quoted(fitting)}" * bool(fitting)
        raise TokenloomError(
            f"has {count} columns of text{listed}. Choose one with ",
            Option("column"),
            ".",
            place=file,
        )


def quoted(names: Collection[str]) -> str:
    """List the first few of some names or cells, for a message."""
    shown = [f'"{name[:40]}{"…" * (len(name) > 40)}"' for name in list(names)[:20]]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _named(file: str, asked: str, names: list[str], keyword: str) -> str:
    """Find the column that the user named with the option `keyword`, or raise."""
    alike = [name for name in names if key_of(name) == key_of(asked)]
    if not alike:
        raise TokenloomError(
            f'has no column "{asked}" for ',
            Option(keyword),
            f". It has: {quoted(names) or 'none'}.",
            place=file,
        )
    return asked if asked in alike else alike[0]


def _text_column(
    file: str, names: list[str], records: Sequence[Record], settings: ReadSettings
) -> str:
    strings = set(columns_of_text(records))
    fitting = settings.text_names(names) or [name for name in names if name in strings]
    require_one_column(file, fitting)
    return fitting[0]


def _are_a_few_labels(cells: list[str]) -> bool:
    return 1 < len(set(cells)) <= min(_MOST_LABELS, len(cells) // 5)


def _are_words(cells: list[str]) -> bool:
    return 2 * sum(bool(_WORD.search(cell)) for cell in cells) > len(cells)


def _domain_of(column: str, cells: list[str]) -> str:
    """Recognise a column's domain from its name, or else by a vote of some of its cells."""
    if (by_name := usual_names().get(key_of(column))) and by_name.trusts_text_column:
        return by_name.name
    votes = Counter(recognise(cell).name for cell in cells[:: len(cells) // _CELLS_RECOGNISED + 1])
    return votes.most_common(1)[0][0] if votes else DEFAULT_DOMAIN.name
