"""Reading executables, libraries and object files into documents. They are never run.

This module recognises the file format, unpacks static libraries, and runs the parser in
`executables` in a child process.
"""

import re
from collections.abc import Iterator
from functools import partial

from tokenloom.domains.assembly.architectures import chosen_architecture
from tokenloom.domains.assembly.documents import as_documents
from tokenloom.domains.assembly.functions import Function
from tokenloom.domains.domain import FileContents, Preparation
from tokenloom.errors import TokenloomError
from tokenloom.processes import CrashError, run_in_pooled_child

_SIGNATURES = re.compile(
    rb"""
      (?P<elf> \x7fELF )
    | (?P<pe> MZ [^\0]{0,8} \0 )
    | (?P<macho> [\xce\xcf]\xfa\xed\xfe
        | \xca\xfe\xba[\xbe\xbf] \0\0\0[\x01-\x1f] )  # A Java class has a larger number here.
    | (?P<coff> (?: \x64\x86 | \x4c\x01 | \x64\xaa | \xc4\x01 ) .{14} \0\0  # No optional header.
        | \0\0\xff\xff\x02\0 )
    | (?P<archive> !<arch>\n (?!debian-binary) )
    """,
    re.VERBOSE | re.DOTALL,
)
_MEMBER_HEADER_BYTES = 60


def recognises_binary(start: bytes) -> bool:
    return format_of(start) is not None


def format_of(start: bytes) -> str | None:
    """Name a binary's format from its first bytes: elf, pe, macho, coff, archive, or `None`."""
    signature = _SIGNATURES.match(start)
    return signature.lastgroup if signature else None


def read_binary(file: str, data: bytes, preparation: Preparation) -> FileContents:
    """Read the functions of a binary, in a child process since a damaged file can crash LIEF."""
    chosen_architecture(preparation.architecture)  # Refuses an unknown name before any work.
    time_limit = 60 + 5 * len(data) / 1e6
    try:
        return run_in_pooled_child(
            partial(_read_in_child, file, data, preparation), seconds=time_limit
        )
    except CrashError as error:
        raise TokenloomError(
            "cannot be read: it crashed or hung the parser, so it is probably damaged. "
            "Leave it out, or give a listing of it.",
            place=file,
        ) from error


def _read_in_child(file: str, data: bytes, preparation: Preparation) -> FileContents:
    """Find and decode the functions of a binary. This runs in the child process."""
    try:
        functions = _find_functions(data, preparation)
    except TokenloomError as error:
        raise TokenloomError("cannot be read: ", error, ".", place=file) from None
    if not functions:
        raise TokenloomError("holds no machine code. Leave it out.", place=file)
    return as_documents(file, functions, preparation)


def _find_functions(data: bytes, preparation: Preparation) -> list[Function]:
    """List the functions of a binary or a static library. A part that is left out has a problem.

    An error gives only the cause. The caller adds the file's name.
    """
    # Imported here, so that only the child process loads LIEF.
    from tokenloom.domains.assembly.executables import find_executable_functions

    if format_of(data) != "archive":
        return find_executable_functions(data, format_of(data), preparation)
    functions = []
    for name, member in _archive_members(data):
        try:
            functions += find_executable_functions(member, format_of(member), preparation)
        except TokenloomError as error:
            functions.append(Function(name, problem=error.message))
    return functions


def _archive_members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """Unpack a GNU, BSD or Windows library, which LIEF does not open, into names and bytes."""
    position, long_names = len(b"!<arch>\n"), b""
    while header := archive[position : position + _MEMBER_HEADER_BYTES].rstrip(b"\n"):
        name, size = header[:16].strip(), header[48:58].strip()
        position += _MEMBER_HEADER_BYTES
        if not size.isdigit() or position + int(size) > len(archive):
            raise TokenloomError("it is damaged or cut short")
        member = archive[position : position + int(size)]
        position += len(member) + len(member) % 2
        if name == b"//":
            long_names = member
        elif name.startswith(b"#1/") and name[3:].isdigit():
            name, member = member[: int(name[3:])], member[int(name[3:]) :]
        elif name.startswith(b"/") and name[1:].isdigit():
            name = long_names[int(name[1:]) :][:255].partition(b"\n")[0].partition(b"\0")[0]
        if not name.startswith((b"/", b"__.SYMDEF")):
            yield name.rstrip(b"/\0").decode(errors="replace"), member
