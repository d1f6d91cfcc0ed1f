"""The errors that a user can cause."""

from collections.abc import Mapping
from typing import TypeVar

Entry = TypeVar("Entry")


class TokenloomError(Exception):
    """Base of every error a user can cause. Its message names the place and the way out."""


def choose(table: Mapping[str, Entry], name: str, kind: str) -> Entry:
    """The entry that a user named, or an error that lists the choices.

    >>> choose({"red": 1, "blue": 2}, "green", "colour")
    Traceback (most recent call last):
    tokenloom.errors.TokenloomError: There is no colour "green". Choose one of: red, blue.
    """
    if name not in table:
        raise TokenloomError(f'There is no {kind} "{name}". Choose one of: {", ".join(table)}.')
    return table[name]


def is_unicode(text: str) -> bool:
    """Whether it holds no half of a surrogate pair."""
    return text.encode(errors="replace").decode() == text


def require_unicode(typed: str, kind: str) -> None:
    """A shell in another locale can hand over bytes that are no characters."""
    if not is_unicode(typed):
        raise TokenloomError(f"The {kind} {typed!a} is not Unicode. Type it in a UTF-8 terminal.")
