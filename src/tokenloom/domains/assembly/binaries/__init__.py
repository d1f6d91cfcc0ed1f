"""Executables, libraries and object files. They are only read, never run."""

import re
from functools import partial

from tokenloom.domains.assembly.architectures import chosen_architecture
from tokenloom.domains.assembly.functions import Reading, contents, decode_functions
from tokenloom.domains.domain import Contents, Preparation
from tokenloom.errors import TokenloomError

_SIGNATURES = re.compile(
    rb"""
      (?P<elf> \x7fELF )
    | (?P<pe> MZ [^\0]{0,8} \0 )
    | (?P<macho> [\xce\xcf]\xfa\xed\xfe
        | \xca\xfe\xba[\xbe\xbf] \0\0\0[\x01-\x1f] )  # A Java class has a larger number here.
    | (?P<archive> !<arch>\n (?!debian-binary) )
    """,
    re.VERBOSE,
)


def format_of(start: bytes) -> str | None:
    signature = _SIGNATURES.match(start)
    return signature.lastgroup if signature else None


def recognises_binary(start: bytes) -> bool:
    return format_of(start) is not None


def read_binary(file: str, data: bytes, preparation: Preparation) -> Contents:
    """The functions of a binary, read in a child process since a damaged file can crash LIEF."""
    from tokenloom.processes import CrashError, run_isolated

    chosen_architecture(preparation.architecture)
    patience = 60 + 5 * len(data) / 1e6
    try:
        return run_isolated(partial(_read, file, data, preparation), seconds=patience)
    except CrashError as error:
        raise TokenloomError(
            f"{file} cannot be read: it crashed or hung the parser, so it is probably damaged. "
            "Leave it out, or give a listing of it."
        ) from error


def _read(file: str, data: bytes, preparation: Preparation) -> Contents:
    from tokenloom.domains.assembly.binaries.formats import find_functions

    try:
        functions, left_out = find_functions(data, chosen_architecture(preparation.architecture))
    except TokenloomError as error:
        raise TokenloomError(f"{file} cannot be read: {error}.") from None
    readings = decode_functions(functions) + [Reading(part, "", why) for part, why in left_out]
    if not readings:
        raise TokenloomError(f"{file} holds no machine code. Leave it out.")
    return contents(file, readings, preparation)
