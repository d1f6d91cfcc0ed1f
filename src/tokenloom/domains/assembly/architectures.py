"""The instruction sets that can be decoded, and what other tools call them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tokenloom.errors import choose

_FILE_FORMAT = r"(?:(?:elf32|elf64|pei?|pe-bigobj|coff|mach-o)[- ])?"
_SYSTEM = r"(?:-(?:freebsd|sol2|vxworks|fdpic|wince-little|little))?"


@dataclass(frozen=True)
class Architecture:
    """An instruction set, and the capstone settings that decode it."""

    name: str
    family: str
    """The name of capstone's `CS_ARCH_` constant. A name lets capstone be imported late."""
    modes: tuple[str, ...]
    """The names of capstone's `CS_MODE_` constants."""
    aliases: str
    """A regular expression for the names that people, objdump and LIEF use."""


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("x86-64", "X86", ("64",), r"x86[-_]64|x64|amd64"),
        Architecture("x86-32", "X86", ("32",), r"x86([-_]32)?|i[3-6]86"),
        Architecture("aarch64", "ARM64", ("ARM",), r"(little)?aarch64|arm64e?"),
        Architecture("arm", "ARM", ("ARM",), r"(little)?arm(32|nt)?"),
        Architecture("thumb", "ARM", ("THUMB",), r"thumb2?"),
        Architecture("riscv64", "RISCV", ("RISCV64", "RISCVC"), r"risc-?v(64)?|elf64-littleriscv"),
        Architecture("riscv32", "RISCV", ("RISCV32", "RISCVC"), r"riscv32|elf32-littleriscv"),
    )
}
ARM, THUMB = ARCHITECTURES["arm"], ARCHITECTURES["thumb"]


def find_architecture(name: str) -> Architecture | None:
    """Find the architecture that goes by this name, or that an objdump file format implies.

    >>> find_architecture("elf64-littleaarch64").name
    'aarch64'
    """
    for architecture in ARCHITECTURES.values():
        if re.fullmatch(f"{_FILE_FORMAT}(?:{architecture.aliases}){_SYSTEM}", name, re.IGNORECASE):
            return architecture
    return None


def chosen_architecture(name: str | None) -> Architecture | None:
    """Look up the architecture that a user named, if any. An unknown name is an error."""
    if name is None:
        return None
    return find_architecture(name) or choose(ARCHITECTURES, name, "architecture")


def looks_like_arm(top_bytes: Sequence[int]) -> bool:
    """Tell ARM code from Thumb, by the highest byte of each four-byte word.

    Most ARM instructions have the condition "always" in their top four bits. The threshold leaves
    room for conditional instructions, and for constants among the code.
    """
    return sum(top >> 4 == 0xE for top in top_bytes) > 0.4 * len(top_bytes)
