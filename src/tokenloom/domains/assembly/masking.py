"""Replacing addresses with `ADDR`, and large numbers with `NUM`, in canonical text."""

from collections.abc import Sequence

import polars as pl

from tokenloom.domains.assembly.syntax import BRANCH, PREFIX, REGISTER
from tokenloom.domains.domain import ADDRESS, NUMBER, Preparation

# Listings without bytes give many addresses by name.
_SYMBOL = r"[a-z_.][a-z0-9_.$]*(?: @ [a-z0-9_.]+)?(?: [-+] [0-9]+)?"
_PLACE = rf"(?:-?[0-9]+[bf]?|{_SYMBOL})"
_BRANCHES = (
    rf"(?:{PREFIX} )*{BRANCH}(?: short| near| [-+])?(?: {REGISTER})*|tbn?z {REGISTER} [0-9]+"
)
_ENDS_IN_ADDRESS = rf"^(?:{_BRANCHES}|(?:adrp?|adr\.w|ldr|ldrsw|prfm) [a-z0-9]+) {_PLACE}$"
_GOES_TO_NAME = rf"^(?:{_BRANCHES}) [a-z_][^ ]*$"
# A word that is quick to look for, an expression that needs it, and the replacement.
_RIP_RELATIVE = (
    (" rel ", rf" rel {_PLACE}", f" rel {ADDRESS}"),
    (" rip ", rf" rip [-+] {_PLACE} \]", f" rip + {ADDRESS} ]"),
    (" rip ", rf"(word|byte|lea [a-z0-9]+) {_PLACE} \[ rip ", f"$1 {ADDRESS} [ rip "),
    (" %rip ", rf" (?:[0-9]+ \+ )?{_PLACE} \( %rip \)", f" {ADDRESS} ( %rip )"),
)
# Where x86 can hold an absolute address: an expression for the number, one for what is replaced,
# and the replacement. The operand of `and`, `test` and the like is flags, whatever its value.
_LONG = "[0-9]{5,20}"
_MOVES = "^(?:mov|push|cmp|add|sub)"
_ABSOLUTE = (
    (rf"\[ ({_LONG}) \]", rf"\[ {_LONG} \]", f"[ {ADDRESS} ]"),
    (rf" ([-+] {_LONG}) \]", rf" [-+] {_LONG} \]", f" + {ADDRESS} ]"),
    (rf"{_MOVES}.* ({_LONG})$", rf" {_LONG}$", f" {ADDRESS}"),
    (rf"{_MOVES}[a-z]* \$ ({_LONG}) ?", rf"\$ {_LONG}", f"$$ {ADDRESS}"),
    (rf" (-?{_LONG}) \( %", rf" -?{_LONG} \( %", f" {ADDRESS} ( %"),
)


def masked(texts: pl.Series, preparation: Preparation) -> pl.Series:
    r"""Mask the addresses and numbers in prepared texts, as far as the preparation asks.

    >>> texts = pl.Series(["lea rdi [ rel 8192 ]\ncall 4352\nadd eax 4352\nsub eax 8\n"])
    >>> masked(texts, Preparation(mask_addresses=True, mask_numbers=255)).item()
    'lea rdi [ rel ADDR ]\ncall ADDR\nadd eax NUM\nsub eax 8\n'
    """
    if preparation.mask_addresses:
        texts = _without_addresses(texts, preparation)
    if preparation.mask_numbers is not None:
        large = rf" -?(?:{_greater_than(preparation.mask_numbers)})([ \n])"
        # Two numbers in a row share a space, so one pass finds only every other one.
        for _ in range(2):
            texts = texts.str.replace_all(large, f" {NUMBER}$1")
    return texts


def _without_addresses(texts: pl.Series, preparation: Preparation) -> pl.Series:
    line = pl.element()
    no_address = "|".join([REGISTER, *map(pl.escape_regex, preparation.special_tokens)])
    # The other lines are null here, which costs the next searches nothing.
    branch = pl.when(line.str.contains(_ENDS_IN_ADDRESS)).then(line)
    stays = f" (?:{no_address})$" + f"|{_GOES_TO_NAME}" * preparation.import_names
    direct = pl.when(~branch.str.contains(stays)).then(line)
    replaced = pl.coalesce(direct.str.replace(f" {_PLACE}$", f" {ADDRESS}"), line)
    texts = texts.str.split("\n").list.eval(replaced).list.join("\n")
    for clue, pattern, replacement in _RIP_RELATIVE:
        if texts.str.contains(clue, literal=True).any():
            texts = texts.str.replace_all(pattern, replacement)
    return texts


def _greater_than(limit: int) -> str:
    """Build the regular expression for the decimal numbers above `limit`.

    >>> _greater_than(29)
    '[1-9][0-9]{2,}|[3-9][0-9]{1}'
    """
    digits = str(limit)
    as_long = [
        f"{digits[:place]}[{int(digit) + 1}-9][0-9]{{{len(digits) - place - 1}}}"
        for place, digit in enumerate(digits)
        if digit != "9"
    ]
    return "|".join([f"[1-9][0-9]{{{len(digits)},}}", *as_long])


def without_own_addresses(lines: pl.Series, sections: Sequence[range]) -> pl.Series:
    """Mask the numbers in x86 instructions that point into one of a program's sections.

    >>> lines = pl.Series(["mov qword [ 4210692 ] 4198400", "and eax 4198400", "mov eax 100000"])
    >>> without_own_addresses(lines, [range(0x401000, 0x405000)]).to_list()
    ['mov qword [ ADDR ] ADDR', 'and eax 4198400', 'mov eax 100000']
    """
    line = pl.first()
    frame = lines.to_frame()
    for number, replaced, replacement in _ABSOLUTE:
        digits = line.str.extract(number).str.replace(" ", "", literal=True)
        value = digits.cast(pl.Int128, strict=False).cast(pl.UInt64, wrap_numerical=True)
        is_own = pl.any_horizontal(
            pl.col("value").is_between(section.start, section.stop, "left") for section in sections
        )
        frame = frame.with_columns(value=value).select(
            pl.when(is_own).then(line.str.replace(replaced, replacement)).otherwise(line)
        )
    return frame.to_series()
