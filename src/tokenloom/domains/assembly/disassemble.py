"""Decoding machine code to canonical text with capstone, and inferring its architecture.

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
from tokenloom.domains.assembly.functions import CodeBlock, Function, FunctionText
from tokenloom.domains.assembly.syntax import BRANCH, REGISTER, canonical, without_padding

LARGEST_BLOCK = 8 << 20
"""The most bytes decoded as one block. Capstone needs some sixty times as much memory."""
_BATCH_BYTES = 1 << 17
# Near zero a backward branch wraps round, and differently in 32 and 64 bits.
_FAR_FROM_ZERO = 1 << 30
_LEAST_AGREEMENT = 0.6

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
"""The fields that we read from capstone's C struct for an instruction."""

_HOLE = "\0"
"""Stands in for an address while the rest of an instruction is made canonical."""
_NUMBER = r"(?:0x[0-9a-f]+|[0-9]+)"
_REGISTER = re.compile(rf"(?<![\w.]){REGISTER}(?!\w)")
_TEXT = pl.col("text")
_HERE = pl.col("address").cast(pl.Int128)

_canonical = lru_cache(maxsize=1 << 17)(canonical)

Sample = tuple[bytes, str]
"""The bytes of one instruction, and what the listing prints for them."""


class Decoded(NamedTuple):
    """The prepared text of one code block."""

    text: str
    size: int
    """How many bytes were decoded. Capstone stops at the first that it does not know."""


# Decoding


def decode_functions(functions: Sequence[Function]) -> list[FunctionText]:
    """Decode each function to prepared text, with the reason if any of it cannot be decoded."""
    blocks = [block for function in functions for block in function.blocks]
    within_limit = [
        block._replace(code=b"") if len(block.code) > LARGEST_BLOCK else block for block in blocks
    ]
    decoded = iter(decode(within_limit))
    texts = []
    for name, own_blocks in functions:
        results = list(islice(decoded, len(own_blocks)))
        problems = map(_problem, own_blocks, (result.size for result in results))
        text = without_padding("".join(result.text for result in results))
        texts.append(FunctionText(name, text, next(filter(None, problems), None)))
    return texts


def decode(blocks: Sequence[CodeBlock]) -> list[Decoded]:
    r"""Decode each code block to prepared text.

    >>> from tokenloom.domains.assembly import ARCHITECTURES
    >>> decode([CodeBlock(4096, bytes.fromhex("488d3df90f0000 c3"), ARCHITECTURES["x86-64"])])
    [Decoded(text='lea rdi [ rel 8192 ]\nret\n', size=8)]
    """
    # Mixed ARM and Thumb code would otherwise make a batch of every block.
    order = sorted(range(len(blocks)), key=lambda index: blocks[index].architecture.name)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        batches = threads.map(_decode_batch, _batches([blocks[index] for index in order]))
        by_index = dict(zip(order, chain.from_iterable(batches), strict=True))
    return [by_index[index] for index in range(len(blocks))]


def _problem(block: CodeBlock, decoded_size: int) -> str | None:
    """Say why a block was not decoded to its end, or give `None` if it was."""
    if len(block.code) > LARGEST_BLOCK:
        return f"it is larger than {LARGEST_BLOCK >> 20} MB"
    # Some linkers pad with zeros, which need not add up to a whole instruction.
    if any(block.code[decoded_size:]):
        return (
            f"the bytes at {block.address + decoded_size:#x} are no {block.architecture.name} "
            "instruction that capstone knows"
        )
    return None


def _batches(blocks: Sequence[CodeBlock]) -> Iterator[list[CodeBlock]]:
    """Group neighbouring blocks of one architecture into batches of about `_BATCH_BYTES`."""
    batch: list[CodeBlock] = []
    size = 0
    for block in blocks:
        if batch and (size > _BATCH_BYTES or block.architecture != batch[0].architecture):
            yield batch
            batch, size = [], 0
        batch.append(block)
        size += len(block.code)
    if batch:
        yield batch


def _decode_batch(blocks: list[CodeBlock]) -> list[Decoded]:
    architecture = blocks[0].architecture
    decoder = _decoder(architecture)
    arrays = [_disassemble(decoder, block) for block in blocks]
    records = np.frombuffer(b"".join(arrays), _RECORD)
    lines = _canonical_lines(records, architecture).to_list() if len(records) else []
    edges = np.cumsum([0] + [len(array) // _RECORD.itemsize for array in arrays])
    sizes = np.diff(np.append(0, records["size"].cumsum(dtype=np.int64))[edges])
    return [
        Decoded("".join(lines[start:end]), size)
        for start, end, size in zip(edges[:-1], edges[1:], sizes.tolist(), strict=True)
    ]


def _decoder(architecture: Architecture) -> capstone.Cs:
    return capstone.Cs(
        getattr(capstone, f"CS_ARCH_{architecture.family}"),
        sum(getattr(capstone, f"CS_MODE_{mode}") for mode in architecture.modes),
    )


def _disassemble(decoder: capstone.Cs, block: CodeBlock) -> bytes:
    """Call capstone's C interface, and copy out its array of instruction records."""
    first = ctypes.POINTER(_INSTRUCTION)()
    count = capstone._cs.cs_disasm(
        decoder.csh, block.code, len(block.code), block.address, 0, ctypes.byref(first)
    )
    if not count:
        return b""
    array = ctypes.string_at(first, count * _RECORD.itemsize)
    capstone._cs.cs_free(first, count)
    return array


# From capstone's records to canonical lines


def _canonical_lines(records: NDArray[np.void], architecture: Architecture) -> pl.Series:
    """Convert capstone's records to canonical lines.

    Addresses are what makes most lines distinct. So each line is split into its target address and
    its shape, which is all the rest, and each distinct shape is converted only once.
    """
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
    canonical_shapes = pl.Series([f"{_canonical(text)}\n" for text in shapes.to_list()])
    converted = canonical_shapes.str.splitn(_HOLE, 2).struct.unnest().with_columns(shape=shapes)
    joined = lines.join(converted, on="shape", how="left", maintain_order="left")
    return joined.select(pl.concat_str("field_0", "target", "field_1", ignore_nulls=True))[:, 0]


def _strings(column: NDArray[np.uint8]) -> pl.Series:
    """Read a column of C strings. What follows the first zero of each is uninitialised."""
    lengths = (column == 0).argmax(axis=1).astype(np.uint8)
    width = int(lengths.max()) + 1
    characters = column[:, :width][np.arange(width, dtype=np.uint8) <= lengths[:, None]]
    return pl.Series([characters[:-1].tobytes().decode("ascii")]).str.split("\0").explode()


def _value(number: pl.Expr) -> pl.Expr:
    # Capstone prints only single digits without 0x, and they read the same in either base.
    return number.str.replace_many(["0x", " "], [""]).str.to_integer(base=16, dtype=pl.Int128)


def _wrapped(address: pl.Expr) -> pl.Expr:
    return address.cast(pl.UInt64, wrap_numerical=True)


def _x86_shape_and_target() -> tuple[pl.Expr, pl.Expr]:
    """Build the expressions for an x86 line's shape, and its branch or rip-relative target."""
    branch = rf"^(call|j[a-z]+) ({_NUMBER})$"
    shape = _TEXT.str.replace(branch, f"$1 {_HOLE}")
    shape = shape.str.replace(rf"\[rip(?: [-+] {_NUMBER})?\]", f"[rel {_HOLE}]")
    offset = _value(_TEXT.str.extract(rf"\[rip ([-+] {_NUMBER})\]")).fill_null(0)
    relative = pl.when(_TEXT.str.contains("[rip", literal=True)).then(
        _HERE + pl.col("size") + offset
    )
    return shape, _wrapped(pl.coalesce(_value(_TEXT.str.extract(branch, 2)), relative))


def _branch_shape_and_target(origin: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Build the expressions for a line's shape, and its branch target counted from `origin`."""
    branch = rf"^({BRANCH} (?:.* )?)#?(-?{_NUMBER})$"
    target = origin + _value(_TEXT.str.extract(branch, 2))
    return _TEXT.str.replace(branch, f"${{1}}{_HOLE}"), _wrapped(target)


_SHAPE_AND_TARGET = {
    "X86": _x86_shape_and_target(),
    "ARM": _branch_shape_and_target(pl.lit(0)),
    "ARM64": _branch_shape_and_target(pl.lit(0)),
    "RISCV": _branch_shape_and_target(_HERE),
}


# Inferring a listing's architecture


def infer_architecture(
    samples: Sequence[Sample], candidates: Iterable[Architecture], preferred: Architecture | None
) -> Architecture | None:
    """Find the candidate whose decoding of the samples agrees best with the listing's text.

    The result is `preferred` if that is among the best, if no candidate agrees well enough, or if
    the best ones tie and decode differently.
    """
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


def as_printed(pieces: Sequence[bytes], architecture: Architecture) -> list[str | None]:
    """Give capstone's own text for each piece of code, or `None` if it is not one instruction."""
    decoder = _decoder(architecture)
    texts: list[str | None] = []
    for code in pieces:
        instructions = decoder.disasm_lite(code, _FAR_FROM_ZERO, 1)
        _, size, mnemonic, operands = next(instructions, (0, None, "", ""))
        texts.append(f"{mnemonic} {operands}" if size == len(code) else None)
    return texts


def _agreement(decoded: str | None, printed: str) -> float:
    """Score from 0 to 1 how well capstone's text for an instruction matches a listing's.

    Tools differ in mnemonics and operand order, but much less in first letters and registers.
    """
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
