"""What a domain must provide, and the plain values that it takes and gives.

A domain is a kind of data, such as assembly. Other packages ask a `Domain` or a `Form` what it can
do, and never which one it is.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from tokenloom.errors import choose, require_unicode

Role = Literal["mnemonic", "register", "number", "word", "punctuation"]


ADDRESS = "ADDR"

_PLACEHOLDERS = (
    r"<\|[^\s|]+\|>",
    r"\[(?:PAD|UNK|SEP|CLS|MASK)\]",
    r"<[A-Z][A-Z0-9_]*>",
    rf"(?<![\w.]){ADDRESS}(?![\w.])",
)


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

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Preparation:
        """Read what `dataclasses.asdict` wrote into a manifest."""
        return cls(**{**stored, "special_tokens": tuple(map(str, stored["special_tokens"]))})


class DomainOption(NamedTuple):
    """A field of `Preparation` that one domain reads."""

    keyword: str
    help: str
    choices: Sequence[str] = ()
    """Empty for a switch."""
    effect: str | None = None
    """A clause on what it does to the text. Texts that differ in such an option do not compare."""
    description: str | None = None
    """A sentence on the same, for an export's card."""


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


ProgramSplitter = Callable[[list[int]], list[list[int]]]
"""Cuts sampled ids into those of each program."""


@dataclass(frozen=True, kw_only=True)
class Form:
    """Another notation for prepared text, which one algorithm is trained on."""

    name: str
    description: str
    """A sentence on what it changes, for an export's card."""
    to_form: Callable[[pl.Series], pl.Series]
    from_form: Callable[[str], str]
    """Gives prepared text back. Text that is not in this form is returned as it is."""
    line_end: str = "\n"
    tokens_per_line: int | None = None
    """Set if every line takes the same number of tokens, and none of them marks its end."""
    drops: str | None = None
    """What it has no tokens for."""
    count_dropped: Callable[[pl.Series], int] = lambda _: 0
    """Counts those in typed or prepared texts."""
    program_splitter: (
        Callable[[Callable[[str], list[int]], int | None], ProgramSplitter | None] | None
    ) = None
    """For a form with its own separator between programs. Takes `encode` and the unknown id."""


def _unchanged(text: Any) -> Any:
    return text


PREPARED_FORM = Form(name="prepared", description="", to_form=_unchanged, from_form=_unchanged)
"""The form of every tokenizer that reads prepared text as it is."""


@dataclass(frozen=True, kw_only=True)
class Domain:
    """Everything that is particular to one kind of data."""

    name: str
    title: str
    unit: str
    """What metrics count tokens for: an instruction, an operation or a word."""
    boundaries: str
    """The name of the default boundaries."""
    description: str
    """A sentence on its prepared form, for an export's card."""

    sample: Path
    """A folder of documents, which users read as `sample/NAME`."""
    sample_summary: str
    starter: Path
    """A saved tokenizer, which users load as `starter/NAME`."""
    examples: Mapping[str, str]
    """Texts for the Explore page, by title. It opens on the first."""
    card_example: str
    """A short prepared document, for the code on an export's card."""

    recognises: Callable[[str], bool]
    """Says whether the start of a file, or a cell of a table, is of this domain."""
    prepare: Callable[[str, Preparation], Prepared]
    """Prepares typed or pasted text. It is idempotent, and a half-typed line is no error."""
    prepare_documents: Callable[[pl.Series, Preparation], pl.DataFrame]
    """Prepares many documents: a row each, with `text` or else a `problem` and maybe its `line`."""
    count_units: Callable[[pl.Series], pl.Series]
    roles: Callable[[str], list[Span]]
    """Finds what each word of prepared text is, for colouring."""

    prepares: bool = True
    """False if preparing changes nothing."""
    line_per_unit: bool = False
    """Whether each line is one unit. Lines are then numbered, and datasets keep them whole."""
    is_prose: bool = False
    """Whether a part of a document stands on its own, and groups may be translations."""
    holds_out_groups: bool = False
    """Whether a group's documents are so alike that held-out text must be whole groups."""
    options: Sequence[DomainOption] = ()
    forms: Sequence[Form] = ()

    text_column: str | None = None
    """The usual name of a table's column of such documents."""
    trusts_text_column: bool = False
    """Whether that name alone proves the domain, whatever the cells look like."""
    group_column: str | None = None
    """The usual name of a table's column of groups."""
    is_in_collection: Callable[[str], bool] = lambda _: False
    """Says whether a path is that of a well-known collection, whose other files are no data."""
    read_listing: Callable[[str, str, Preparation], Contents] | None = None
    """Takes the name and text of a file. Without it, a file is one document."""
    recognises_binary: Callable[[bytes], bool] | None = None
    """Takes the first bytes of a file."""
    read_binary: Callable[[str, bytes, Preparation], Contents] | None = None
    print_program: Callable[[str], str] | None = None
    """Lays out a sampled program as its own tools do, or raises the reason why it is invalid."""

    def accepts(self, other: str) -> bool:
        """Say whether a tokenizer of this domain can be given text of the domain `other`."""
        return other == self.name or not self.prepares

    def may_alter(self, special_token: str) -> bool:
        """Say whether preparing could change a special token that it was not told about."""
        return self.prepares and not placeholders(()).fullmatch(special_token)

    def form_named(self, name: str) -> Form:
        return choose({form.name: form for form in self.forms}, name, "form")

    def options_in_effect(self, preparation: Preparation) -> list[DomainOption]:
        """List the options that are set and that change the prepared text."""
        return self.differing_options(preparation, Preparation())

    def differing_options(self, first: Preparation, second: Preparation) -> list[DomainOption]:
        """List the options by which two preparations give different text for the same input."""
        return [
            option
            for option in self.options
            if option.effect and getattr(first, option.keyword) != getattr(second, option.keyword)
        ]


@lru_cache
def placeholders(special_tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Build the expression for the words that preparing leaves exactly as they are.

    It is one group, so that `split` keeps them.

    >>> placeholders(("Ext",)).findall("call Ext <FUNC> [MASK] ADDR ADDRESS")
    ['Ext', '<FUNC>', '[MASK]', 'ADDR']
    """
    longest_first = sorted(filter(str.strip, special_tokens), key=len, reverse=True)
    return re.compile(f"({'|'.join([*map(re.escape, longest_first), *_PLACEHOLDERS])})")
