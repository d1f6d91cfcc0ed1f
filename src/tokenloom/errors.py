"""The errors that a user can cause, and messages that each interface words in its own way.

One setting is a keyword in Python, a flag in the shell and a control in the app. So a message
never names a setting directly. It holds an `Option`, and whoever shows it picks the wording:

>>> error = TokenloomError("has no text. Choose a ", Option("column"), ".", place="a.csv")
>>> print(error)
a.csv has no text. Choose a `column=`.
>>> print(worded(error, as_flag))
a.csv has no text. Choose a --column.
>>> error.place, error.option
('a.csv', 'column')
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, Self, TypeVar

Entry = TypeVar("Entry")


class Option(NamedTuple):
    """A setting that a message tells the user about."""

    keyword: str
    """The setting's keyword in Python."""
    value: str | float | None = None
    """The value to suggest, if any. `True` switches it on, and `False` off."""


Wording = Callable[[Option], str]

# Most settings have one name everywhere. These are the exceptions.
_KEYWORDS = {"sample": "corpus.sample(size)", "workspace": "Workspace(folder)"}
_FLAGS = {
    "algorithms": "--algorithm",
    "baselines": "--baseline",
    "control_tokens": "--control-token",
    "header": "--no-header",
    "names": "--name",
    "preparations": "--preparation",
    "shares": "--share",
    "special_tokens": "--special-token",
    "group_weights": "--group-weight",
}
_CONTROLS = {"sample": "“Try a sample”", "workspace": "tokenloom --workspace"}


def as_keyword(option: Option) -> str:
    """Word an option for Python.

    >>> as_keyword(Option("domain", "text")), as_keyword(Option("overwrite", True))
    ('`domain="text"`', '`overwrite=True`')
    """
    keyword, value = option
    shown = f'"{value}"' if isinstance(value, str) else "" if value is None else value
    return f"`{_KEYWORDS.get(keyword, f'{keyword}={shown}')}`"


def as_flag(option: Option) -> str:
    """Word an option for the shell.

    >>> as_flag(Option("domain", "text")), as_flag(Option("mask_addresses", True))
    ('--domain text', '--mask-addresses')
    """
    keyword, value = option
    flag = _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
    return flag if value is None or isinstance(value, bool) else f"{flag} {value}"


def as_control(option: Option) -> str:
    """Word an option for the app.

    >>> as_control(Option("domain", "text")), as_control(Option("mask_addresses", True))
    ('“Domain” set to text', '“Mask addresses”')
    """
    keyword, value = option
    control = _CONTROLS.get(keyword, f"“{control_label(keyword)}”")
    if value is False:
        return f"{control} switched off"
    return control if value is None or value is True else f"{control} set to {value}"


def control_label(keyword: str) -> str:
    """Give the label of the app's control for a keyword."""
    return keyword.replace("_", " ").capitalize()


class Message(str):
    """Text that names options. As a string it is worded for Python; `worded` gives the others.

    Its parts are strings, options, and other messages or errors, which keep their options.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: object) -> Self:
        flat = tuple(inner for part in parts for inner in _parts_of(part))
        message = super().__new__(cls, _joined(flat, as_keyword))
        message.parts = flat
        return message


def worded(message: object, wording: Wording) -> str:
    """Give a message or an error as text, with its options in the wording of one interface."""
    return _joined(_parts_of(message), wording)


def _compose(*parts: object) -> str:
    """Join parts into a `Message`, or into an ordinary string if none of them is an option."""
    message = Message(*parts)
    return message if any(isinstance(part, Option) for part in message.parts) else str(message)


def _parts_of(message: object) -> tuple[str | Option, ...]:
    if isinstance(message, TokenloomError):
        message = message.message
    if isinstance(message, Message):
        return message.parts
    return (message if isinstance(message, Option) else str(message),)


def _joined(parts: tuple[str | Option, ...], wording: Wording) -> str:
    return "".join(part if isinstance(part, str) else wording(part) for part in parts)


class TokenloomError(Exception):
    """Base of every error that a user can cause. Its message says where, what, and the way out.

    Args:
        *reason: What is wrong and what to do about it, as the parts of a `Message`. After a
            `place` with no `line`, it continues the sentence: "is empty."
        place: The file, folder or name at fault.
        line: The line at fault, counted from 1.

    Attributes:
        message: The whole text.
        place, line, reason: As they were given.
        option: The keyword of the first setting that the message names, or `None`.
    """

    def __init__(self, *reason: object, place: object = None, line: int | None = None) -> None:
        self.reason = _compose(*reason)
        self.place = None if place is None else str(place)
        self.line = line
        self.message = self.message_at(self.place)
        options = (part for part in _parts_of(self.reason) if isinstance(part, Option))
        self.option = next((option.keyword for option in options), None)
        Exception.__init__(self, self.message)

    def message_at(self, place: str | None) -> str:
        """Give the message with another name for its place.

        Args:
            place: The name to use, or `None` to leave the place out.

        >>> TokenloomError("it is not JSON.", line=7).message_at("a.json")
        'a.json, line 7: it is not JSON.'
        """
        if self.line is None:
            return _compose(f"{place} " if place else "", self.reason)
        return _compose(f"{place}, " if place else "", f"line {self.line}: ", self.reason)


def choose(table: Mapping[str, Entry], name: str, kind: str) -> Entry:
    """Look up the entry that a user named, or raise an error that lists the choices.

    >>> choose({"red": 1, "blue": 2}, "green", "colour")
    Traceback (most recent call last):
    tokenloom.errors.TokenloomError: There is no colour "green". Choose one of: red, blue.
    """
    if name not in table:
        raise TokenloomError(f'There is no {kind} "{name}". Choose one of: {", ".join(table)}.')
    return table[name]


def is_unicode(text: str) -> bool:
    """Say whether the text is free of lone surrogates, which UTF-8 cannot encode."""
    return text.encode(errors="replace").decode() == text


def require_unicode(typed: str, kind: str) -> None:
    """Refuse an argument with undecoded bytes, as a shell in another locale can hand over."""
    if not is_unicode(typed):
        raise TokenloomError(f"The {kind} {typed!a} is not Unicode. Type it in a UTF-8 terminal.")
