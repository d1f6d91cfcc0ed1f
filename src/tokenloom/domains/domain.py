"""What a domain must provide, and the plain values that it takes and gives.

A domain is a kind of data, such as assembly. Other packages ask a `Domain` or a `Form` what it can
do, and never which one it is.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.errors import Option, TokenloomError, choose, require_unicode

Role = Literal["mnemonic", "register", "number", "label", "word", "punctuation"]
"""A label has the same text where it is defined and wherever it is used."""
ProgramSplitter = Callable[[list[int]], list[list[int]]]
"""A function that cuts a model's sampled ids into one list of ids for each program."""

ADDRESS = "ADDR"
"""The word that replaces a masked address."""
NUMBER = "NUM"
"""The word that replaces a masked number."""

_PLACEHOLDERS = (
    r"<\|[^\s|]+\|>",
    r"\[(?:PAD|UNK|SEP|CLS|MASK)\]",
    r"<[A-Z][A-Z0-9_]*>",
    rf"(?<![\w.])(?:{ADDRESS}|{NUMBER})(?![\w.])",
)


# The values that a domain takes and gives


@dataclass(frozen=True)
class Preparation:
    """The options that shape prepared text. A tokenizer remembers its corpus's preparation."""

    architecture: str | None = None
    mask_addresses: bool = False
    special_tokens: tuple[str, ...] = ()
    """Strings that preparing leaves exactly as they are."""
    labels: bool = False
    """Whether a branch within a function goes to a label, such as `L1`."""
    import_names: bool = False
    """Whether a call to an imported function shows its name."""
    mask_numbers: int | None = None
    """The largest integer that is kept, of either sign. `None` keeps all, and 0 keeps only zero."""

    def __post_init__(self) -> None:
        limit = self.mask_numbers
        if limit is not None and (type(limit) is not int or not 0 <= limit < 1 << 64):
            raise TokenloomError(
                Option("mask_numbers"),
                f" is the largest number to keep, such as 255. It cannot be {limit!r}.",
            )
        require_unicode(str(self.architecture), "architecture")
        for token in self.special_tokens:
            require_unicode(str(token), "special token")

    @classmethod
    def of(
        cls,
        architecture: str | None,
        mask_addresses: bool,
        special_tokens: Sequence[str],
        *,
        labels: bool = False,
        import_names: bool = False,
        mask_numbers: int | None = None,
    ) -> Preparation:
        """Take a user's keywords. One string in place of a list is one token, not its letters."""
        special = (special_tokens,) if isinstance(special_tokens, str) else tuple(special_tokens)
        if isinstance(mask_numbers, Integral) and not isinstance(mask_numbers, bool):
            mask_numbers = int(mask_numbers)  # JSON cannot store NumPy's integers.
        return cls(architecture, mask_addresses, special, labels, import_names, mask_numbers)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Preparation:
        """Read what `dataclasses.asdict` wrote into a manifest."""
        return cls(**{**stored, "special_tokens": tuple(map(str, stored["special_tokens"]))})


class DomainOption(NamedTuple):
    """A field of `Preparation` that one domain reads."""

    keyword: str
    help: str
    choices: Sequence[str] = ()
    """The values to offer. Empty for an on/off switch or a number."""
    effect: str | None = None
    """A clause that says how the option changes the text, as in "addresses are masked".

    Texts that were prepared with different values of such an option cannot be compared.
    """
    description: str | None = None
    """A sentence on the option's effect, for an export's card. `{}` stands for its value."""
    minimum: int | None = None
    """Set if the option is a whole number, or `None` when off: the least that it can be."""


class Prepared(NamedTuple):
    """Typed text in its prepared form."""

    text: str
    unread: Mapping[int, str]
    """The reason for each line of `text`, counted from 0, that did not parse and stays as typed."""


class Document(NamedTuple):
    """One named unit of a corpus, such as a function, a program or a page."""

    name: str
    text: str


class Skipped(NamedTuple):
    """A file, row or function that was left out of a corpus, and why."""

    place: str
    reason: str


class FileContents(NamedTuple):
    """The prepared documents of one file, and the parts of the file that could not be used."""

    documents: list[Document]
    skipped: list[Skipped]
    notes: tuple[str, ...] = ()


class Span(NamedTuple):
    """The characters from `start` up to `end` of prepared text, and their syntactic role."""

    start: int
    end: int
    role: Role


# Domains and their forms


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
    """A sentence on the domain's prepared form, for an export's card."""

    sample: Path
    """A folder of documents, which users read as `sample/NAME`."""
    sample_summary: str
    starter: Path
    """A saved tokenizer, which users load as `starter/NAME`."""
    examples: Mapping[str, str]
    """Texts for the Explore page, by title. The page opens on the first."""
    card_example: str
    """A short prepared document, for the code on an export's card."""

    recognises: Callable[[str], bool]
    """Says whether the start of a file, or a cell of a table, is of this domain."""
    prepare: Callable[[str, Preparation], Prepared]
    """Prepares typed or pasted text. It is idempotent, and a half-typed line is no error."""
    prepare_documents: Callable[[pl.Series, Preparation], pl.DataFrame]
    """Prepares many documents. Each gives a row with `text`, or a `problem` and maybe a `line`."""
    count_units: Callable[[pl.Series], pl.Series]
    """Counts the units in each prepared text."""
    roles: Callable[[str], list[Span]]
    """Finds the syntactic role of each word of prepared text, for colouring."""

    prepares: bool = True
    """False if preparing changes nothing."""
    line_per_unit: bool = False
    """Whether each line is one unit. Lines are then numbered, and datasets keep them whole."""
    is_prose: bool = False
    """Whether a part of a document stands on its own, and groups may be translations."""
    holds_out_groups: bool = False
    """Whether a group's documents are so alike that held-out text must be whole groups."""
    outline: Callable[[Sequence[bytes]], tuple[NDArray[np.uint64], NDArray[np.int64]]] | None = None
    """Reduces prepared texts to what no build and no preparation changes, to find near-copies by.

    It gives a number for each unit, and where each text's numbers start.
    """
    options: Sequence[DomainOption] = ()
    forms: Sequence[Form] = ()

    text_column: str | None = None
    """The usual name of the table column that holds this domain's documents."""
    trusts_text_column: bool = False
    """Whether a column named `text_column` proves the domain, whatever its cells look like."""
    group_column: str | None = None
    """The usual name of the table column that holds each document's group."""
    is_in_collection: Callable[[str], bool] = lambda _: False
    """Says whether a path is in a well-known collection, whose other files are not documents."""
    read_listing: Callable[[str, str, Preparation], FileContents] | None = None
    """Reads a text file's documents from its name and text. If `None`, a file is one document."""
    recognises_binary: Callable[[bytes], bool] | None = None
    """Says whether the first bytes of a file are those of a binary of this domain."""
    read_binary: Callable[[str, bytes, Preparation], FileContents] | None = None
    """Reads a binary's documents from its name and bytes."""
    prepare_code: Callable[[bytes, Preparation, int], str] | None = None
    """Prepares one function's machine code, given with the address at which it starts."""
    caveat: Callable[[str | bytes, Preparation], str | None] = lambda *_: None
    """Says why typed text or machine code cannot be given all of a preparation, if it cannot.

    `prepare` and `prepare_code` then do the rest. A file or a table is refused instead.
    """
    notations: Callable[[pl.Series], pl.Series] | None = None
    """Names the notation of each prepared text, such as "x86-64, Intel syntax", or gives null."""
    architecture_of: Callable[[Sequence[str]], str | None] = lambda _: None
    """Names the one architecture that some notations show, if they leave no doubt."""
    format_program: Callable[[str], str] | None = None
    """Formats a sampled program as the domain's tools do, or raises an error if it is invalid."""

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


@dataclass(frozen=True, kw_only=True)
class Form:
    """Another notation for prepared text, which one algorithm is trained on."""

    name: str
    description: str
    """A sentence on how the form differs from prepared text, for an export's card."""
    to_form: Callable[[pl.Series], pl.Series]
    from_form: Callable[[str], str]
    """Converts back to prepared text. Text that is not in this form is returned as it is."""
    line_end: str = "\n"
    tokens_per_line: int | None = None
    """Set if every line takes the same number of tokens, and none of them marks its end."""
    drops: str | None = None
    """What the form leaves out of prepared text, as a phrase for messages."""
    count_dropped: Callable[[pl.Series], int] = lambda _: 0
    """Counts the items that the form would leave out of typed or prepared texts."""
    program_splitter: (
        Callable[[Callable[[str], list[int]], int | None], ProgramSplitter | None] | None
    ) = None
    """Makes the splitter of a form that has its own separator between programs.

    It takes a tokenizer's `encode` function and its unknown id.
    """


def _unchanged(text: Any) -> Any:
    return text


PREPARED_FORM = Form(name="prepared", description="", to_form=_unchanged, from_form=_unchanged)
"""The form of every tokenizer that reads prepared text as it is."""


@lru_cache
def placeholders(special_tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Build the regular expression for the words that preparing leaves exactly as they are.

    The expression is one group, so that `split` keeps those words.

    >>> placeholders(("Ext",)).findall("call Ext <FUNC> [MASK] ADDR ADDRESS")
    ['Ext', '<FUNC>', '[MASK]', 'ADDR']
    """
    longest_first = sorted(filter(str.strip, special_tokens), key=len, reverse=True)
    return re.compile(f"({'|'.join([*map(re.escape, longest_first), *_PLACEHOLDERS])})")


def is_set(value: object) -> bool:
    """Say whether a reading option is in use. Unlike `False` and `None`, the number 0 is a value.

    >>> [is_set(value) for value in (True, 0, False, None)]
    [True, True, False, False]
    """
    return value is not None and value is not False


def place_of(name: str, group: str) -> str:
    """Say where a document is, for a message.

    >>> place_of("main", "bash"), place_of("a.txt, line 2", "a.txt")
    ('bash, main', 'a.txt, line 2')
    """
    return name if group in name else f"{group}, {name}"
