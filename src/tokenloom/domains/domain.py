"""What a domain must provide, and the plain values it deals in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

import polars as pl

from tokenloom.errors import require_unicode

Role = Literal["mnemonic", "register", "number", "word", "punctuation"]


@dataclass(frozen=True)
class Preparation:
    """The choices that shape prepared text. A tokenizer remembers those of its corpus."""

    architecture: str | None = None
    mask_addresses: bool = False
    special_tokens: tuple[str, ...] = ()
    """Spellings that preparing leaves exactly as they are."""

    def __post_init__(self) -> None:
        require_unicode(str(self.architecture), "architecture")
        for token in self.special_tokens:
            require_unicode(str(token), "special token")


class Prepared(NamedTuple):
    """Typed text in its prepared form."""

    text: str
    unread: Mapping[int, str]
    """Lines of `text`, counted from 0, that stay as typed, each with the reason."""


class Document(NamedTuple):
    name: str
    text: str


class Skipped(NamedTuple):
    """Something that was left out of a corpus."""

    place: str
    reason: str


def place_of(name: str, group: str) -> str:
    """Where a document is, for a message.

    >>> place_of("main", "bash"), place_of("a.txt, line 2", "a.txt")
    ('bash, main', 'a.txt, line 2')
    """
    return name if group in name else f"{group}, {name}"


class Contents(NamedTuple):
    """The prepared documents of one file, and what it held that could not be used."""

    documents: list[Document]
    skipped: list[Skipped]
    notes: tuple[str, ...] = ()


class Span(NamedTuple):
    """The characters from `start` up to `end` of prepared text, and what they are."""

    start: int
    end: int
    role: Role


@dataclass(frozen=True)
class Form:
    """A spelling of prepared text that one kind of tokenizer is trained on."""

    description: str
    """A sentence on what it changes, for an export's card."""
    respell: Callable[[pl.Series], pl.Series]
    restore: Callable[[str], str]
    """Back to the prepared form. Text that is not in this form is returned as it is."""
    count_dropped: Callable[[pl.Series], int] = lambda _: 0
    """How many directives in typed or prepared texts have no place in this form."""


@dataclass(frozen=True)
class Domain:
    """All that is particular to one kind of data."""

    name: str
    title: str
    unit: str
    """What figures are given in: an instruction, an operation or a word."""
    boundaries: str
    """The name of the default boundaries."""
    is_code: bool
    """Whether it has one unit a line, made of a mnemonic and operands."""
    description: str
    """A sentence on its prepared form, for an export's card."""
    example: str
    """A short document."""
    recognises: Callable[[str], bool]
    """Whether the start of a file, or a cell of a table, is of this domain."""
    prepare: Callable[[str, Preparation], Prepared]
    """For typed or pasted text. It is idempotent, and a half-typed line is no error."""
    prepare_documents: Callable[[pl.Series, Preparation], pl.DataFrame]
    """For many whole documents: a row each, with `text`, or else the `problem` with it."""
    count_units: Callable[[pl.Series], pl.Series]
    roles: Callable[[str], list[Span]]
    forms: Mapping[str, Form] = field(default_factory=dict)
    read_listing: Callable[[str, str, Preparation], Contents] | None = None
    """Takes the name and text of a file. Without it, a file is one document."""
    recognises_binary: Callable[[bytes], bool] | None = None
    """Takes the first bytes of a file."""
    read_binary: Callable[[str, bytes, Preparation], Contents] | None = None


ADDRESS = "ADDR"

_ALWAYS = (
    r"<\|[^\s|]+\|>",
    r"\[(?:PAD|UNK|SEP|CLS|MASK)\]",
    r"<[A-Z][A-Z0-9_]*>",
    rf"(?<![\w.]){ADDRESS}(?![\w.])",
)


@lru_cache
def placeholders(special_tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Finds them, in one group so that `split` keeps them.

    >>> placeholders(("Ext",)).findall("call Ext <FUNC> [MASK] ADDR ADDRESS")
    ['Ext', '<FUNC>', '[MASK]', 'ADDR']
    """
    longest_first = sorted(filter(str.strip, special_tokens), key=len, reverse=True)
    return re.compile(f"({'|'.join([*map(re.escape, longest_first), *_ALWAYS])})")
