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
    modes: str
    """The names of capstone's `CS_MODE_` constants, with spaces between them."""
    aliases: str
    """A regular expression for the names that people, objdump and LIEF use."""
    variants: tuple[str, ...] = ("",)
    """Further modes to try in turn, where no one mode of capstone knows every instruction."""

    @property
    def is_big_endian(self) -> bool:
        return "BIG_ENDIAN" in self.modes

    @property
    def has_delay_slots(self) -> bool:
        """Whether the instruction after a jump belongs to it, and so is no padding."""
        return self.family == "MIPS"


# Version 8 dropped a few instructions, and Cortex-M has system registers of its own.
_ARM, _THUMB = ("V8", ""), ("V8", "", "MCLASS V8")

ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (
        Architecture("x86-64", "X86", "64", r"x86[-_]64|x64|amd64"),
        Architecture("x86-32", "X86", "32", r"x86([-_]32)?|i[3-6]86"),
        # AArch64's instructions are little-endian even where its data is not.
        Architecture("aarch64", "ARM64", "ARM", r"(little|big)?aarch64(_be)?|arm64e?"),
        Architecture("arm", "ARM", "ARM", r"(little)?arm(32|nt)?", _ARM),
        Architecture("thumb", "ARM", "THUMB", r"thumb2?", _THUMB),
        Architecture("armeb", "ARM", "ARM BIG_ENDIAN", r"armeb|bigarm", _ARM),
        Architecture("thumbeb", "ARM", "THUMB BIG_ENDIAN", r"thumbeb", _THUMB),
        Architecture("riscv64", "RISCV", "RISCV64 RISCVC", r"risc-?v(64)?|elf64-littleriscv"),
        Architecture("riscv32", "RISCV", "RISCV32 RISCVC", r"riscv32|elf32-littleriscv"),
        Architecture("mips", "MIPS", "MIPS32 BIG_ENDIAN", r"^mips(32|eb)?|elf32-(trad)?bigmips"),
        Architecture("mipsel", "MIPS", "MIPS32", r"mips(32)?el|elf32-(trad)?littlemips"),
        Architecture("mips64", "MIPS", "MIPS64 BIG_ENDIAN", r"mips64|n?(trad)?bigmips"),
        Architecture("mips64el", "MIPS", "MIPS64", r"mips64el|n?(trad)?littlemips"),
        Architecture("ppc", "PPC", "32 BIG_ENDIAN", r"(ppc|^powerpc)(32)?|elf32-powerpc"),
        Architecture("ppc64", "PPC", "64 BIG_ENDIAN", r"(ppc|powerpc)64|elf64-powerpc"),
        Architecture("ppc64le", "PPC", "64", r"(ppc|powerpc)64(le|el)|elf64-powerpcle"),
    )
}


def find_architecture(name: str) -> Architecture | None:
    """Find the architecture that goes by this name, or that an objdump file format implies.

    llvm-objdump's `elf32-mips` implies none, since it does not give the order of the bytes.

    >>> find_architecture("elf64-littleaarch64").name, find_architecture("elf32-mips")
    ('aarch64', None)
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


def arm_and_thumb(architecture: Architecture) -> tuple[Architecture, Architecture]:
    """Give the two instruction sets that an ARM program can mix, in its order of bytes."""
    suffix = "eb" if architecture.is_big_endian else ""
    return ARCHITECTURES[f"arm{suffix}"], ARCHITECTURES[f"thumb{suffix}"]


def looks_like_arm(code: Sequence[int], architecture: Architecture) -> bool:
    """Tell ARM code from Thumb, by the highest byte of each four-byte word.

    Most ARM instructions have the condition "always" in their top four bits. The threshold leaves
    room for conditional instructions, and for constants among the code.
    """
    top_bytes = code[0 if architecture.is_big_endian else 3 :: 4]
    return sum(top >> 4 == 0xE for top in top_bytes) > 0.4 * len(top_bytes)
