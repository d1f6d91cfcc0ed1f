"""Executables, libraries and object files. They are only read, never run."""

import re
from collections.abc import Iterator
from functools import partial

from tokenloom.domains.assembly.architectures import Architecture, chosen_architecture
from tokenloom.domains.assembly.functions import (
    Function,
    FunctionText,
    as_documents,
)
from tokenloom.domains.domain import Contents, Preparation, Skipped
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
            "cannot be read: it crashed or hung the parser, so it is probably damaged. "
            "Leave it out, or give a listing of it.",
            place=file,
        ) from error


def _read(file: str, data: bytes, preparation: Preparation) -> Contents:

    from tokenloom.domains.assembly.disassemble import decode_functions

    try:
        functions, left_out = _find_functions(data, chosen_architecture(preparation.architecture))
    except TokenloomError as error:
        raise TokenloomError("cannot be read: ", error, ".", place=file) from None
    readings = decode_functions(functions) + [FunctionText(part, "", why) for part, why in left_out]
    if not readings:
        raise TokenloomError("holds no machine code. Leave it out.", place=file)
    return as_documents(file, readings, preparation)


_MEMBER_HEADER = 60


def _find_functions(
    data: bytes, chosen: Architecture | None
) -> tuple[list[Function], list[Skipped]]:
    """The functions, and the parts of the file that are left out. Errors give only the cause."""
    if format_of(data) != "archive":
        return _functions_of_one_file(data, chosen)
    functions, left_out = [], []
    for name, member in _members(data):
        try:
            found, missed = _functions_of_one_file(member, chosen)
        except TokenloomError as error:
            found, missed = [], [Skipped(name, error.message)]
        functions += found
        left_out += missed
    return functions, left_out


def _functions_of_one_file(
    data: bytes, chosen: Architecture | None
) -> tuple[list[Function], list[Skipped]]:
    # Imported here, so that only the child process loads LIEF.
    from tokenloom.domains.assembly.executables import find_executable_functions

    return find_executable_functions(data, format_of(data), chosen)


def _members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """The files in a GNU or BSD static library, which LIEF does not open."""
    position, long_names = len(b"!<arch>\n"), b""
    while header := archive[position : position + _MEMBER_HEADER].rstrip(b"\n"):
        name, size = header[:16].strip(), header[48:58].strip()
        position += _MEMBER_HEADER
        if not size.isdigit() or position + int(size) > len(archive):
            raise TokenloomError("it is damaged or cut short")
        member = archive[position : position + int(size)]
        position += len(member) + len(member) % 2
        if name == b"//":
            long_names = member
        elif name.startswith(b"#1/") and name[3:].isdigit():
            name, member = member[: int(name[3:])], member[int(name[3:]) :]
        elif name.startswith(b"/") and name[1:].isdigit():
            name = long_names[int(name[1:]) :][:255].partition(b"\n")[0]
        if not name.startswith((b"/", b"__.SYMDEF")):
            yield name.rstrip(b"/\0").decode(errors="replace"), member
