"""Errors that code written for the original systems catches as it always did."""

from json import JSONDecodeError

from tokenloom.errors import TokenloomError


class CompatRuntimeError(TokenloomError, RuntimeError):
    pass


class CompatValueError(TokenloomError, ValueError):
    pass


class CompatOverflowError(TokenloomError, OverflowError):
    pass


class CompatFileNotFoundError(TokenloomError, FileNotFoundError):
    pass


class CompatJSONError(TokenloomError, JSONDecodeError):
    pass


class CompatKeyError(TokenloomError, KeyError):
    __str__ = Exception.__str__  # KeyError's own would put the message in quotes.
