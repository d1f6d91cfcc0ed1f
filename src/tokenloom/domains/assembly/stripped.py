"""Finding the functions in the listing of a stripped program.

objdump prints no unwind table, so there are only the instructions to go by. A function starts
wherever one is called. It also starts where control cannot fall in from above and no jump passes
over, if that place is aligned as the called ones are.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.domains.assembly.syntax import BRANCH, CALL, JUMP, PREFIX

_PREFIXES = rf"^(?:{PREFIX}\s+)*"
_ENDS = (
    rf"{_PREFIXES}(?:(?:{JUMP}|ret\w*|hlt|ud2|br|bx|jr|bctr|brk|udf|ebreak)(?:\s|$)|blr\s*$"
    r"|(?:pop|ldm(?:ia)?)(?:\.w)?\s.*pc\})"
)
_PADDING = (
    rf"{_PREFIXES}(?:nop|int3|xchgw?\s+%?ax,\s?%?ax|\.|unimp|leal?\s.*eiz"
    r"|leal?\s+(?:0x0)?\(%esi\),\s?%esi|lea\s+esi,\s?\[esi(?:\+0x0)?\])"
)
_TARGET = rf"{_PREFIXES}{BRANCH}[-+]?\s+(?:[^<*\[#]*[\s,])?(?:0x)?([0-9a-f]+)(?: <|\s*$)"
_MENTION = r"^(?:lea.*# |(?:mov|push).*(?:\$|, ?)0x)(?:0x)?([0-9a-f]+)\b"
_SWITCH = rf"{_PREFIXES}(?:jmpq?\s+(?:\*?%?[re]\w+\s*$|.*(?:,[48]\)|\*[48]))|br\s|jr\s+[^r])"
_PROLOGUE = r"^(?:endbr|push|sub\w*\s.*sp|add\w*\s+sp,\s?sp,\s?-|stp\s+x29|paciasp|bti\s+c|stwu)"
_ALIGNED_SHARE = 0.75


def function_starts(
    addresses: Sequence[int], texts: Sequence[str], named: Sequence[int], has_delay_slots: bool
) -> list[int]:
    """Give the places of the rows of one section that start a function.

    `named` has the places of those that a symbol names.
    """
    text = pl.col("text")
    rows = pl.DataFrame(
        {"address": addresses, "text": texts}, {"address": pl.UInt64, "text": pl.String}
    )
    places = rows.select(target="address").with_row_index("place").unique("target")
    rows = rows.select(
        "address",
        target=text.str.extract(_TARGET).str.to_integer(base=16, dtype=pl.UInt64, strict=False),
        mention=text.str.extract(_MENTION).str.to_integer(base=16, dtype=pl.UInt64, strict=False),
        switches=text.str.contains(_SWITCH),
        opens=text.str.contains(_PROLOGUE),
        calls=text.str.contains(rf"{_PREFIXES}{CALL}\s"),
        jumps=text.str.contains(rf"{_PREFIXES}{JUMP}\s"),
        ends=text.str.contains(_ENDS),
        pads=text.str.contains(_PADDING),
    ).join(places, on="target", how="left", maintain_order="left")
    address, calls, jumps, ends, pads = (
        rows[column].to_numpy() for column in ("address", "calls", "jumps", "ends", "pads")
    )
    here = np.arange(len(rows))
    goal = rows["place"].cast(pl.Int64).fill_null(-1).to_numpy()
    if has_delay_slots:
        pads, ends = pads & ~np.roll(ends, 1), np.roll(ends, 1)

    # A call to the next instruction only reads the program counter.
    called = goal[calls & (goal >= 0) & ((goal <= here) | (goal > here + 1 + has_delay_slots))]
    is_sure = np.isin(here, [0, *named]) | np.isin(here, called)
    region = np.cumsum(is_sure)
    is_near = ~calls & (goal >= 0) & (region[goal] == region)

    # A call that padding follows does not return.
    last = np.roll(np.maximum.accumulate(np.where(pads, 0, here)), 1)
    is_cut_off = ~pads & (ends[last] | (calls[last] & (last < here - 1)))
    is_free = is_cut_off & (address % _alignment(address[is_sure]) == 0)
    is_free &= ~_passed_over(here[is_near & ~jumps], goal[is_near & ~jumps], len(rows))
    # A jump to a place that is still free is a tail call.
    is_inner = is_near & jumps & ~(is_free | is_sure)[goal]
    is_free &= ~_passed_over(here[is_inner], goal[is_inner], len(rows))

    # No instruction names the cases of a switch, so after one a start needs a sign of its own.
    is_shown = rows["opens"].to_numpy() | np.isin(address, rows["mention"].drop_nulls().to_numpy())
    is_sure |= is_free & (is_shown | np.isin(here, goal[jumps & ~is_inner]))
    last_switch = np.maximum.accumulate(np.where(rows["switches"].to_numpy(), here, -1))
    is_free &= last_switch < np.maximum.accumulate(np.where(is_sure, here, 0))
    return list(np.flatnonzero(is_sure | is_free).tolist())


def _alignment(starts: NDArray[np.uint64]) -> int:
    """Find the largest power of two that most functions are aligned to."""
    return next(size for size in (16, 8, 4, 2, 1) if np.mean(starts % size == 0) >= _ALIGNED_SHARE)


def _passed_over(
    origins: NDArray[np.int64], goals: NDArray[np.int64], size: int
) -> NDArray[np.bool_]:
    """Mark the rows at which a cut would part one of these jumps from its target."""
    opened = np.bincount(np.minimum(origins, goals) + 1, minlength=size + 1)
    closed = np.bincount(np.maximum(origins, goals) + 1, minlength=size + 1)
    return np.cumsum(opened - closed)[:size] > 0
