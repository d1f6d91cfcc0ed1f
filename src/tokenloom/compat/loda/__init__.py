"""loda-python's `loda.ml.util`, with the classes it uses from `loda.lang` and `loda.oeis`."""

from tokenloom.compat.loda.operations import Operand, Operation
from tokenloom.compat.loda.programs import Program, ProgramCache
from tokenloom.compat.loda.tokens import (
    append_nops,
    get_random_program_ids,
    merge_programs,
    program_to_tokens,
    split_sample,
    tokens_to_operation,
    tokens_to_program,
)
from tokenloom.domains.loda.syntax import LodaSyntaxError

__all__ = [
    "LodaSyntaxError",
    "Operand",
    "Operation",
    "Program",
    "ProgramCache",
    "append_nops",
    "get_random_program_ids",
    "merge_programs",
    "program_to_tokens",
    "split_sample",
    "tokens_to_operation",
    "tokens_to_program",
]
