"""Parsing every LODA program to tokens. The peer is a plain version of what loda-python does."""

import zlib
from collections.abc import Callable
from enum import Enum

from benchmarks.inputs import loda_programs
from benchmarks.job import Check, Job, Work

_NAMES = (
    "NOP MOV ADD SUB TRN MUL DIV DIF DIR MOD POW GCD LEX BIN FAC LOG NRT DGS DGR EQU NEQ LEQ GEQ "
    "MIN MAX BAN BOR BXO LPB LPE CLR FIL ROL ROR SEQ DBG"
)
_Type = Enum("_Type", _NAMES)  # type: ignore[misc]


class _Operand:
    def __init__(self, text: str) -> None:
        text = text.strip()
        self.prefix = "$$" if text.startswith("$$") else "$" if text.startswith("$") else ""
        self.value = int(text[len(self.prefix) :])

    def __str__(self) -> str:
        return self.prefix + str(self.value)


class _Operation:
    def __init__(self, line: str) -> None:
        name, _, rest = line.partition(";")[0].strip().partition(" ")
        self.type = _Type[name.upper()]
        operands = rest.split(",") if rest else []
        self.target = _Operand(operands[0] if operands else "0")
        self.source = _Operand(operands[1] if len(operands) > 1 else "01"[name == "lpb"])


def _plain_tokens(text: str) -> tuple[list[str], list[str]]:
    tokens, vocabulary = [], set()
    for operation in [_Operation(line) for line in text.splitlines() if line[0] != "#"]:
        for token in (operation.type.name.lower(), str(operation.target), str(operation.source)):
            tokens.append(token)
            vocabulary.add(token)
    return tokens, sorted(vocabulary)


def _over_the_corpus(tokens_of: Callable[[str], tuple[list[str], list[str]]]) -> Work:
    programs = loda_programs()

    def work() -> Check:
        stream: list[str] = []
        for program in programs:
            stream += tokens_of(program)[0]
        return lambda: zlib.crc32(" ".join(stream).encode())

    return work


def _ours() -> Work:
    from tokenloom.compat.loda import Program, program_to_tokens

    return _over_the_corpus(lambda text: program_to_tokens(Program(text)))


JOBS = [
    Job("loda tokens", _ours, {"plain version": lambda: _over_the_corpus(_plain_tokens)}, must=5)
]
