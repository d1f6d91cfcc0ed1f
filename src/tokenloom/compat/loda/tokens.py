"""The functions of `loda.ml.util`: programs as three tokens an operation, and back."""

import random
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, TypeVar

from tokenloom.compat.errors import CompatValueError
from tokenloom.compat.loda.operations import TYPES, Operation, Row
from tokenloom.compat.loda.programs import Program, ProgramCache
from tokenloom.domains.loda.syntax import Line, LodaSyntaxError, read_operand
from tokenloom.progress import track


class _Sliceable(Protocol):
    def __getitem__(self, index: slice, /) -> Self: ...


Sample = TypeVar("Sample", bound=_Sliceable)

_NOP = Line("nop")


def program_to_tokens(program: Program) -> tuple[list[str], list[str]]:
    """The tokens, and the distinct ones in string order.

    >>> program_to_tokens(Program("lpb $0"))
    (['lpb', '$0', '1'], ['$0', '1', 'lpb'])
    """
    tokens = program.tokens()
    return tokens, sorted(set(tokens))


def tokens_to_operation(tokens: Sequence[Any], start: int) -> Operation | None:
    """The operation that the three tokens from `start` spell, or None if they spell none."""
    try:
        name, target, source = tokens[start], tokens[start + 1], tokens[start + 2]
        if all(isinstance(token, str) for token in (name, target, source)):
            line = Line(name.lower(), read_operand(target), read_operand(source))
            return Operation.from_row(line) if line.name in TYPES else None
    except (IndexError, LodaSyntaxError):
        pass
    return None


def tokens_to_program(
    tokens: Sequence[Any], *, skip_invalid: bool = False, allow_leftover: bool = True
) -> Program:
    """The program of successive triples. One or two tokens after the last are left over.

    >>> print(tokens_to_program(["mov", "$1", "5", "add"]), end="")
    mov $1,5
    """
    whole = len(tokens) - len(tokens) % 3
    if whole < len(tokens) and not allow_leftover:
        raise LodaSyntaxError(f"token {whole}: {list(tokens[whole:])} is not a whole operation.")
    program = Program()
    for start in range(0, whole, 3):
        if operation := tokens_to_operation(tokens, start):
            program.operations.append(operation)
        elif not skip_invalid:
            raise LodaSyntaxError(
                f"token {start}: {list(tokens[start : start + 3])} is not an operation. "
                "Pass skip_invalid=True to leave such triples out."
            )
    return program


def append_nops(program: Program, num_nops: int) -> None:
    program.operations.extend(Operation() for _ in range(num_nops))


def split_sample(sample: Sample) -> tuple[Sample, Sample]:
    """A model's input and label: all but the last item, and all but the first."""
    return sample[:-1], sample[1:]


def get_random_program_ids(program_cache: ProgramCache, num_programs: int = -1) -> list[int]:
    """Ids in the order of the global `random.shuffle`; all of them for a negative number."""
    ids = program_cache.all_ids()
    random.shuffle(ids)
    return ids if num_programs < 0 else ids[:num_programs]


def merge_programs(
    program_cache: ProgramCache,
    program_ids: Iterable[int],
    num_ops_per_sample: int,
    num_nops_separator: int,
) -> tuple[Program, int, int]:
    """One program of them all, the number of samples in it, and the tokens in a sample.

    It is padded so that its token count and the sample size have no common factor. Repeating it
    and cutting it into samples then starts one sample at every token.
    """
    if num_ops_per_sample < 0:
        raise CompatValueError(f"num_ops_per_sample is {num_ops_per_sample}. Give 0 or more.")
    ids = list(program_ids)
    rows: list[Row] = []
    for done, program_id in enumerate(track(ids, "Merging programs", len(ids)), start=1):
        rows += [_NOP] * num_nops_separator
        rows += [row for row in program_cache.get(program_id).rows() if row[0] != "nop"]
        if done % 1000 == 0:
            program_cache.clear()
    program_cache.clear()
    sample_size = 3 * num_ops_per_sample + 1
    goals = (num_ops_per_sample, 2 * num_ops_per_sample + 1)
    rows += [_NOP] * min((goal - len(rows)) % sample_size for goal in goals)
    return Program.from_rows(rows), 3 * len(rows), sample_size
