"""Decoding machine code to canonical text with capstone, and inferring its architecture.

Capstone's Python objects cost more than its decoding, so we read its array of results with NumPy.
That also frees the interpreter lock, which lets threads decode on every core.
"""

import ctypes
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import capstone
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.domains.assembly.architectures import Architecture
from tokenloom.domains.assembly.functions import CodeBlock
from tokenloom.domains.assembly.syntax import (
    BRANCH,
    HOLE,
    MAY_BE_PADDING,
    REGISTER,
    TRANSFER,
    canonical,
    is_padding,
)

LARGEST_BLOCK = 8 << 20
"""The most bytes decoded as one block. Capstone needs some sixty times as much memory."""
# Near zero a backward branch wraps round, and differently in 32 and 64 bits.
_FAR_FROM_ZERO = 1 << 30
_LEAST_AGREEMENT = 0.6
# Nearly every string of capstone's ends well within the room that it has.
_USUAL_LENGTH = 32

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

_NUMBER = r"(?:0x[0-9a-f]+|[0-9]+)"
_REGISTER = re.compile(rf"(?<![\w.]){REGISTER}(?!\w)")
_TEXT = pl.col("text")
_HERE = pl.col("address").cast(pl.Int128)

_canonical = lru_cache(maxsize=1 << 16)(canonical)


class Decoded(NamedTuple):
    """The instructions of some code blocks."""

    instructions: pl.DataFrame
    """A row for each, in order, with its `block`, `address`, canonical `text` and `is_padding`.

    A direct branch also has its `target`, and in `head` its text up to that.
    """
    problems: list[str | None]
    """For each block, why it could not be decoded to its end."""


# Decoding


def decode(blocks: Sequence[CodeBlock]) -> Decoded:
    """Decode one or more code blocks.

    >>> from tokenloom.domains.assembly import ARCHITECTURES
    >>> block = CodeBlock(4096, bytes.fromhex("488d3df90f0000 ebf7"), ARCHITECTURES["x86-64"])
    >>> decode([block]).instructions.select("address", "text", "head", "target").rows()
    [(4096, 'lea rdi [ rel 8192 ]', None, None), (4103, 'jmp 4096', 'jmp ', 4096)]
    """
    frames, problems = [], {}
    for architecture in dict.fromkeys(block.architecture for block in blocks):
        own = [index for index, block in enumerate(blocks) if block.architecture == architecture]
        decoders = [_decoder(architecture, variant) for variant in architecture.variants]
        arrays = []
        for index in own:
            array, problems[index] = _decode_block(decoders, blocks[index])
            arrays.append(array)
        counts = [len(array) // _RECORD.itemsize for array in arrays]
        instructions = _canonical_lines(np.frombuffer(b"".join(arrays), _RECORD), architecture)
        frames.append(instructions.with_columns(block=np.repeat(own, counts)))
    joined = pl.concat(frames).sort("block", maintain_order=True) if frames[1:] else frames[0]
    return Decoded(joined, [problems[index] for index in range(len(blocks))])


def _decode_block(decoders: Sequence[capstone.Cs], block: CodeBlock) -> tuple[bytes, str | None]:
    """Give the records of the first decoder that knows a whole block, or else say why none does."""
    if len(block.code) > LARGEST_BLOCK:
        return b"", f"it is larger than {LARGEST_BLOCK >> 20} MB"
    size, longest = 0, b""
    for decoder in decoders:
        array = _disassemble(decoder, block)
        if len(array) > len(longest):
            longest = array
            size = int(np.frombuffer(array, _RECORD)["size"].sum())
        # Some linkers pad with zeros, which need not add up to a whole instruction.
        if not any(block.code[size:]):
            return longest, None
    return longest, (
        f"the bytes at {block.address + size:#x} are no {block.architecture.name} "
        "instruction that capstone knows"
    )


def _decoder(architecture: Architecture, variant: str = "") -> capstone.Cs:
    modes = f"{architecture.modes} {variant}".split()
    return capstone.Cs(
        getattr(capstone, f"CS_ARCH_{architecture.family}"),
        sum(getattr(capstone, f"CS_MODE_{mode}") for mode in modes),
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


def _canonical_lines(records: NDArray[np.void], architecture: Architecture) -> pl.DataFrame:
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
    lines = instructions.select("address", shape=shape, target=target)
    parts = _parts(lines["shape"].unique())
    joined = lines.join(parts, on="shape", how="left", maintain_order="left")
    is_branch = pl.col("after") == ""
    decoded = joined.select(
        "address",
        "is_padding",
        text=pl.concat_str("before", "target", "after", ignore_nulls=True),
        head=pl.when(is_branch).then("before"),
        target=pl.when(is_branch).then("target"),
    )
    if not architecture.has_delay_slots:
        return decoded
    follows_jump = _TEXT.shift(fill_value="").str.contains(f"^{TRANSFER} ")
    return decoded.with_columns(pl.col("is_padding") & ~follows_jump)


def _parts(shapes: pl.Series) -> pl.DataFrame:
    """Give each shape's canonical text `before` and `after` any address, and if it `is_padding`."""
    # Only MIPS has a dollar sign, before every register, and objdump leaves it out too.
    bare = shapes.str.replace_all("$", "", literal=True).str.strip_chars_end()
    # There are far fewer distinct operands than distinct instructions.
    pieces = bare.str.replace(" ", ", ", literal=True).str.split(", ")
    distinct = pieces.explode().unique()
    converted = pl.Series(map(_canonical, distinct.to_list()), dtype=pl.String)
    texts = pieces.list.eval(pl.element().replace_strict(distinct, converted)).list.join(" ")
    likely = texts.filter(texts.str.contains(MAY_BE_PADDING)).to_list()
    parts = texts.str.splitn(HOLE, 2).struct.rename_fields(["before", "after"]).struct.unnest()
    return parts.with_columns(
        shape=shapes, is_padding=texts.is_in(list(filter(is_padding, likely)))
    )


def _strings(column: NDArray[np.uint8]) -> pl.Series:
    """Read a column of C strings. What follows the first zero of each is uninitialised."""
    if not len(column):
        return pl.Series(dtype=pl.String)
    lengths = (column[:, :_USUAL_LENGTH] == 0).argmax(axis=1).astype(np.uint8)
    longer = np.flatnonzero((lengths == 0) & (column[:, 0] != 0))
    lengths[longer] = (column[longer] == 0).argmax(axis=1)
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
    branch = rf"^((?:bnd )?(?:call|j[a-z]+|loop[a-z]*|xbegin)) ({_NUMBER})$"
    shape = _TEXT.str.replace(branch, f"$1 {HOLE}")
    shape = shape.str.replace(rf"\[rip(?: [-+] {_NUMBER})?\]", f"[rel {HOLE}]")
    offset = _value(_TEXT.str.extract(rf"\[rip ([-+] {_NUMBER})\]")).fill_null(0)
    relative = pl.when(_TEXT.str.contains("[rip", literal=True)).then(
        _HERE + pl.col("size") + offset
    )
    return shape, _wrapped(pl.coalesce(_value(_TEXT.str.extract(branch, 2)), relative))


def _branch_shape_and_target(origin: pl.Expr, mnemonic: str = BRANCH) -> tuple[pl.Expr, pl.Expr]:
    """Build the expressions for a line's shape, and its branch target counted from `origin`."""
    branch = rf"^({mnemonic} (?:.* )?)#?(-?{_NUMBER})$"
    target = origin + _value(_TEXT.str.extract(branch, 2))
    return _TEXT.str.replace(branch, f"${{1}}{HOLE}"), _wrapped(target)


_SHAPE_AND_TARGET = {
    "X86": _x86_shape_and_target(),
    "ARM": _branch_shape_and_target(pl.lit(0)),
    "ARM64": _branch_shape_and_target(pl.lit(0)),
    "RISCV": _branch_shape_and_target(_HERE),
    "MIPS": _branch_shape_and_target(pl.lit(0)),
    "PPC": _branch_shape_and_target(pl.lit(0), f"(?:{BRANCH}|b[tf]l?)[-+]?"),
}


# Inferring a listing's architecture


def infer_architecture(
    printed: Sequence[str],
    pieces: Mapping[Architecture, Sequence[bytes]],
    preferred: Architecture | None,
) -> Architecture | None:
    """Find the candidate whose decoding of some instructions agrees best with the listing's text.

    `pieces` has the instructions' bytes for each candidate, since their order can depend on it.
    The result is `preferred` if that is among the best, if no candidate agrees well enough, or if
    the best ones tie and decode differently.
    """
    texts = {candidate: tuple(as_printed(code, candidate)) for candidate, code in pieces.items()}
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

    Tools differ in mnemonics and operand order, but much less in first letters. Registers count for
    less, since Ghidra and Go have names of their own for them.
    """
    if decoded is None:
        return 0
    ours, theirs = _registers(decoded), _registers(printed)
    if "rip" in theirs - ours:
        return 0
    # Many tools print the address that rip leads to, and not the register.
    ours, theirs = ours - {"rip"}, theirs - {"rip"}
    same_registers = len(ours & theirs) / len(ours) if ours else not theirs
    same_letter = decoded.removeprefix("c.")[0] == printed[0].lower()
    return (same_registers + 2 * same_letter) / 3


@lru_cache(maxsize=1 << 12)
def _registers(text: str) -> frozenset[str]:
    return frozenset(_REGISTER.findall(text.lower().replace("%", "")))
