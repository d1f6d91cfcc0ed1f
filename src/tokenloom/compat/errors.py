"""Errors that code written for the original systems catches as it always did."""

from tokenloom.errors import TokenloomError


class CompatRuntimeError(TokenloomError, RuntimeError):
    pass


class CompatValueError(TokenloomError, ValueError):
    pass
