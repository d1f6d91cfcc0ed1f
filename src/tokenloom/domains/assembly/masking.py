"""Addresses replaced by one word, since they say where code was linked and not what it does."""

import polars as pl

from tokenloom.domains.assembly.words import ADDRESS, BRANCH, PREFIX, REGISTER

_SYMBOL = r"[a-z_.$?][a-z0-9_.$?]*(?: @ [a-z0-9_.]+)?(?: [-+] [0-9]+)?"
_PLACE = rf"(?:-?[0-9]+[bf]?|{_SYMBOL})"

# In each expression the first group is what stays before the address.
_TAKES_TARGET = (
    rf"(?:{PREFIX} )*{BRANCH}(?: short| near)?(?: {REGISTER})*|tbn?z {REGISTER} [0-9]+"
    r"|(?:adrp?|adr\.w|ldr|ldrsw|prfm) [a-z0-9]+"
)
_DIRECT = rf"^(?:{_TAKES_TARGET}) {_PLACE}$"
_THROUGH_REGISTER = rf" {REGISTER}$"
_RIP_RELATIVE = (
    (rf"rel {_PLACE}", f"rel {ADDRESS}"),
    (rf"rip [-+] {_PLACE} \]", f"rip + {ADDRESS} ]"),
    (rf" (?:[0-9]+ \+ )?{_PLACE} \( %rip \)", f" {ADDRESS} ( %rip )"),
)


def masked(texts: pl.Series) -> pl.Series:
    r"""Prepared texts with their branch targets and rip-relative addresses masked.

    >>> masked(pl.Series(["lea rdi [ rel 8192 ]\ncall 4352\nadd eax 4352\n"])).item()
    'lea rdi [ rel ADDR ]\ncall ADDR\nadd eax 4352\n'
    """
    line = pl.element()
    is_direct = line.str.contains(_DIRECT) & ~line.str.contains(_THROUGH_REGISTER)
    line = pl.when(is_direct).then(line.str.replace(f" {_PLACE}$", f" {ADDRESS}")).otherwise(line)
    texts = texts.str.split("\n").list.eval(line).list.join("\n")
    for pattern, replacement in _RIP_RELATIVE:
        texts = texts.str.replace_all(pattern, replacement)
    return texts
