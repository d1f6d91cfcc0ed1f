"""Functions of machine code, as binaries and listings give them, and their documents."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from tokenloom.domains.assembly.architectures import Architecture
from tokenloom.domains.assembly.canonical import without_padding
from tokenloom.domains.assembly.masking import masked
from tokenloom.domains.domain import Contents, Document, Preparation, Skipped

STUB_SECTION = re.compile(r"\.i?plt(?:\..*)?|(?:__TEXT,)?__(?:auth_|objc_|symbol_)?stub.*")
"""The linker's jumps into other libraries, which are nobody's functions."""

LARGEST_RUN = 8 << 20
"""In bytes. Capstone needs some sixty times as much memory."""


class Run(NamedTuple):
    """Instructions that follow each other with no data between."""

    address: int
    code: bytes
    architecture: Architecture


class Function(NamedTuple):
    name: str
    runs: Sequence[Run]


class Reading(NamedTuple):
    """The prepared text of a function, or why it has none."""

    name: str
    text: str
    problem: str | None = None


def unnamed(address: int) -> str:
    return f"sub_{address:x}"


def decode_functions(functions: Sequence[Function]) -> list[Reading]:
    from tokenloom.domains.assembly.decoding import decode

    runs = [run for function in functions for run in function.runs]
    decoded = iter(
        decode([run._replace(code=b"") if len(run.code) > LARGEST_RUN else run for run in runs])
    )
    readings = []
    for name, own_runs in functions:
        parts = list(islice(decoded, len(own_runs)))
        problems = map(_problem, own_runs, (part.size for part in parts))
        text = without_padding("".join(part.text for part in parts))
        readings.append(Reading(name, text, next(filter(None, problems), None)))
    return readings


def _problem(run: Run, decoded_size: int) -> str | None:
    if len(run.code) > LARGEST_RUN:
        return f"it is larger than {LARGEST_RUN >> 20} MB"
    # Some linkers pad with zeros, which need not add up to a whole instruction.
    if any(run.code[decoded_size:]):
        return (
            f"the bytes at {run.address + decoded_size:#x} are no {run.architecture.name} "
            "instruction that capstone knows"
        )
    return None


def contents(file: str, readings: Sequence[Reading], preparation: Preparation) -> Contents:
    """A document for each function that could be read, and a reason for each of the others."""
    documents, skipped = [], []
    for name, text, problem in readings:
        if problem or not text:
            skipped.append(Skipped(f"{file}, {name}", problem or "it holds only padding or data"))
        else:
            documents.append(Document(name, text))
    if preparation.mask_addresses and documents:
        names, texts = zip(*documents, strict=True)
        documents = list(map(Document, names, masked(pl.Series(texts), preparation.special_tokens)))
    return Contents(documents, skipped)
