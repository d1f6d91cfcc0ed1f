"""Machine code to canonical text.

Capstone's Python objects cost more than its decoding, so we read its array of results with NumPy.
That also frees the interpreter lock, which lets threads decode on every core.
"""

import ctypes
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain, islice
from statistics import fmean
from typing import NamedTuple

import capstone
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.domains.assembly.architectures import Architecture
from tokenloom.domains.assembly.functions import (
    CodeBlock,
    Function,
    FunctionText,
)
from tokenloom.domains.assembly.syntax import BRANCH, REGISTER, canonical, without_padding

LARGEST_BLOCK = 8 << 20
"""In bytes. Capstone needs some sixty times as much memory."""


def decode_functions(functions: Sequence[Function]) -> list[FunctionText]:

    runs = [run for function in functions for run in function.runs]
    decoded = iter(
        decode([run._replace(code=b"") if len(run.code) > LARGEST_BLOCK else run for run in runs])
    )
    readings = []
    for name, own_runs in functions:
        parts = list(islice(decoded, len(own_runs)))
        problems = map(_problem, own_runs, (part.size for part in parts))
        text = without_padding("".join(part.text for part in parts))
        readings.append(FunctionText(name, text, next(filter(None, problems), None)))
    return readings


def _problem(run: CodeBlock, decoded_size: int) -> str | None:
    if len(run.code) > LARGEST_BLOCK:
        return f"it is larger than {LARGEST_BLOCK >> 20} MB"
    # Some linkers pad with zeros, which need not add up to a whole instruction.
    if any(run.code[decoded_size:]):
        return (
            f"the bytes at {run.address + decoded_size:#x} are no {run.architecture.name} "
            "instruction that capstone knows"
        )
    return None


_BATCH_BYTES = 1 << 17
# Near zero a backward branch wraps round, and differently in 32 and 64 bits.
_FAR_FROM_ZERO = 1 << 30

_INSTRUCTION = capstone._cs_insn
_FIELDS = {"address": "u8", "size": "u2", "mnemonic": "32u1", "op_str": "160u1"}
_RECORD = np.dtype(
    {
        "names": list(_FIELDS),
        "formats": list(_FIELDS.values()),
        "offsets": [getattr(_INSTRUCTION, field).offset for field in _FIELDS],
        "itemsize": ctypes.sizeof(_INSTRUCTION),
    }
)
_HOLE = "\0"
_NUMBER = r"(?:0x[0-9a-f]+|[0-9]+)"

_canonical = lru_cache(maxsize=1 << 17)(canonical)


class Decoded(NamedTuple):
    text: str
    size: int
    """How many bytes were decoded. Capstone stops at the first that it does not know."""


def decode(runs: Sequence[CodeBlock]) -> list[Decoded]:
    r"""The prepared text of each run.

    >>> from tokenloom.domains.assembly import ARCHITECTURES
    >>> decode([CodeBlock(4096, bytes.fromhex("488d3df90f0000 c3"), ARCHITECTURES["x86-64"])])
    [Decoded(text='lea rdi [ rel 8192 ]\nret\n', size=8)]
    """
    # Mixed ARM and Thumb code would otherwise make a batch of every run.
    order = sorted(range(len(runs)), key=lambda index: runs[index].architecture.name)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        batches = threads.map(_decode_batch, _batches([runs[index] for index in order]))
        by_index = dict(zip(order, chain.from_iterable(batches), strict=True))
    return [by_index[index] for index in range(len(runs))]


def as_printed(pieces: Sequence[bytes], architecture: Architecture) -> list[str | None]:
    """Capstone's own text for each piece of code that is exactly one instruction."""
    decoder = _decoder(architecture)
    texts: list[str | None] = []
    for code in pieces:
        instructions = decoder.disasm_lite(code, _FAR_FROM_ZERO, 1)
        _, size, mnemonic, operands = next(instructions, (0, None, "", ""))
        texts.append(f"{mnemonic} {operands}" if size == len(code) else None)
    return texts


def _decoder(architecture: Architecture) -> capstone.Cs:
    return capstone.Cs(
        getattr(capstone, f"CS_ARCH_{architecture.family}"),
        sum(getattr(capstone, f"CS_MODE_{mode}") for mode in architecture.modes),
    )


def _batches(runs: Sequence[CodeBlock]) -> Iterator[list[CodeBlock]]:
    batch: list[CodeBlock] = []
    size = 0
    for run in runs:
        if batch and (size > _BATCH_BYTES or run.architecture != batch[0].architecture):
            yield batch
            batch, size = [], 0
        batch.append(run)
        size += len(run.code)
    if batch:
        yield batch


def _decode_batch(runs: list[CodeBlock]) -> list[Decoded]:
    architecture = runs[0].architecture
    decoder = _decoder(architecture)
    arrays = [_disassemble(decoder, run) for run in runs]
    records = np.frombuffer(b"".join(arrays), _RECORD)
    lines = _canonical_lines(records, architecture).to_list() if len(records) else []
    edges = np.cumsum([0] + [len(array) // _RECORD.itemsize for array in arrays])
    sizes = np.diff(np.append(0, records["size"].cumsum(dtype=np.int64))[edges])
    return [
        Decoded("".join(lines[start:end]), size)
        for start, end, size in zip(edges[:-1], edges[1:], sizes.tolist(), strict=True)
    ]


def _disassemble(decoder: capstone.Cs, run: CodeBlock) -> bytes:
    first = ctypes.POINTER(_INSTRUCTION)()
    count = capstone._cs.cs_disasm(
        decoder.csh, run.code, len(run.code), run.address, 0, ctypes.byref(first)
    )
    if not count:
        return b""
    array = ctypes.string_at(first, count * _RECORD.itemsize)
    capstone._cs.cs_free(first, count)
    return array


def _canonical_lines(records: NDArray[np.void], architecture: Architecture) -> pl.Series:
    """Addresses are what makes most lines distinct, so they sit out while the rest is respelled."""
    instructions = pl.DataFrame(
        {
            "text": _strings(records["mnemonic"]) + " " + _strings(records["op_str"]),
            "address": records["address"],
            "size": records["size"],
        }
    )
    shape, target = _SHAPE_AND_TARGET[architecture.family]
    lines = instructions.select(shape=shape, target=target.cast(pl.String).fill_null(""))
    shapes = lines["shape"].unique()
    halves = pl.Series([f"{_canonical(text)}\n" for text in shapes.to_list()])
    respelled = halves.str.splitn(_HOLE, 2).struct.unnest().with_columns(shape=shapes)
    joined = lines.join(respelled, on="shape", how="left", maintain_order="left")
    return joined.select(pl.concat_str("field_0", "target", "field_1", ignore_nulls=True))[:, 0]


def _strings(column: NDArray[np.uint8]) -> pl.Series:
    """A column of C strings. What follows the first zero of each is uninitialised."""
    lengths = (column == 0).argmax(axis=1).astype(np.uint8)
    width = int(lengths.max()) + 1
    characters = column[:, :width][np.arange(width, dtype=np.uint8) <= lengths[:, None]]
    return pl.Series([characters[:-1].tobytes().decode("ascii")]).str.split("\0").explode()


def _value(number: pl.Expr) -> pl.Expr:
    # Capstone prints only single digits without 0x, and they read the same in either base.
    return number.str.replace_many(["0x", " "], [""]).str.to_integer(base=16, dtype=pl.Int128)


def _wrapped(address: pl.Expr) -> pl.Expr:
    return address.cast(pl.UInt64, wrap_numerical=True)


_TEXT = pl.col("text")
_HERE = pl.col("address").cast(pl.Int128)


def _x86() -> tuple[pl.Expr, pl.Expr]:
    branch = rf"^(call|j[a-z]+) ({_NUMBER})$"
    shape = _TEXT.str.replace(branch, f"$1 {_HOLE}")
    shape = shape.str.replace(rf"\[rip(?: [-+] {_NUMBER})?\]", f"[rel {_HOLE}]")
    offset = _value(_TEXT.str.extract(rf"\[rip ([-+] {_NUMBER})\]")).fill_null(0)
    relative = pl.when(_TEXT.str.contains("[rip", literal=True)).then(
        _HERE + pl.col("size") + offset
    )
    return shape, _wrapped(pl.coalesce(_value(_TEXT.str.extract(branch, 2)), relative))


def _branches(origin: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    branch = rf"^({BRANCH} (?:.* )?)#?(-?{_NUMBER})$"
    target = origin + _value(_TEXT.str.extract(branch, 2))
    return _TEXT.str.replace(branch, f"${{1}}{_HOLE}"), _wrapped(target)


_SHAPE_AND_TARGET = {
    "X86": _x86(),
    "ARM": _branches(pl.lit(0)),
    "ARM64": _branches(pl.lit(0)),
    "RISCV": _branches(_HERE),
}

Sample = tuple[bytes, str]
"""The bytes of one instruction, and what the listing prints for them."""

_REGISTER = re.compile(rf"(?<![\w.]){REGISTER}(?!\w)")
_LEAST_AGREEMENT = 0.6


def infer_architecture(
    samples: Sequence[Sample], candidates: Iterable[Architecture], preferred: Architecture | None
) -> Architecture | None:
    """The candidate that agrees best, unless none does or equals would decode differently."""

    pieces, printed = zip(*samples, strict=True)
    texts = {candidate: tuple(as_printed(pieces, candidate)) for candidate in candidates}
    agreements = {
        candidate: fmean(map(_agreement, decoded, printed)) for candidate, decoded in texts.items()
    }
    most = max(agreements.values())
    best = [candidate for candidate, agreement in agreements.items() if agreement == most]
    if most < _LEAST_AGREEMENT or preferred in best:
        return preferred
    return best[0] if len({texts[candidate] for candidate in best}) == 1 else preferred


def _agreement(decoded: str | None, printed: str) -> float:
    """Tools differ in mnemonics and operand order, but much less in initials and registers."""
    if decoded is None:
        return 0
    ours, theirs = _registers(decoded), _registers(printed)
    if "rip" in theirs - ours:
        return 0
    # Many tools print the address that rip leads to, and not the register.
    ours, theirs = ours - {"rip"}, theirs - {"rip"}
    same_registers = len(ours & theirs) / len(ours) if ours else not theirs
    return (same_registers + (decoded.removeprefix("c.")[0] == printed[0].lower())) / 2


@lru_cache(maxsize=1 << 12)
def _registers(text: str) -> frozenset[str]:
    return frozenset(_REGISTER.findall(text.lower().replace("%", "")))
