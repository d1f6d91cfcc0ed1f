"""Addresses replaced by one word, since they say where code was linked and not what it does."""

import polars as pl

from tokenloom.domains.assembly.words import BRANCH, PREFIX, REGISTER
from tokenloom.domains.placeholders import ADDRESS

# Listings without bytes give many addresses by name.
_SYMBOL = r"[a-z_.][a-z0-9_.]*(?: @ [a-z0-9_.]+)?(?: [-+] [0-9]+)?"
_PLACE = rf"(?:-?[0-9]+[bf]?|{_SYMBOL})"

_TAKES_ADDRESS = (
    rf"(?:{PREFIX} )*{BRANCH}(?: short| near)?(?: {REGISTER})*|tbn?z {REGISTER} [0-9]+"
    r"|(?:adrp?|adr\.w|ldr|ldrsw|prfm) [a-z0-9]+"
)
_ENDS_IN_ADDRESS = rf"^(?:{_TAKES_ADDRESS}) {_PLACE}$"

# A word that is quick to look for, an expression that needs it, and the replacement.
_RIP_RELATIVE = (
    (" rel ", rf" rel {_PLACE}", f" rel {ADDRESS}"),
    (" rip ", rf" rip [-+] {_PLACE} \]", f" rip + {ADDRESS} ]"),
    (" rip ", rf"(word|byte|lea [a-z0-9]+) {_PLACE} \[ rip ", f"$1 {ADDRESS} [ rip "),
    (" %rip ", rf" (?:[0-9]+ \+ )?{_PLACE} \( %rip \)", f" {ADDRESS} ( %rip )"),
)


def masked(texts: pl.Series, special_tokens: tuple[str, ...] = ()) -> pl.Series:
    r"""Prepared texts with their branch targets and rip-relative addresses masked.

    >>> masked(pl.Series(["lea rdi [ rel 8192 ]\ncall 4352\nadd eax 4352\n"])).item()
    'lea rdi [ rel ADDR ]\ncall ADDR\nadd eax 4352\n'
    """
    line = pl.element()
    no_address = "|".join([REGISTER, *map(pl.escape_regex, special_tokens)])
    # The other lines are null here, which costs the next two searches nothing.
    branch = pl.when(line.str.contains(_ENDS_IN_ADDRESS)).then(line)
    direct = pl.when(~branch.str.contains(f" (?:{no_address})$")).then(line)
    replaced = pl.coalesce(direct.str.replace(f" {_PLACE}$", f" {ADDRESS}"), line)
    texts = texts.str.split("\n").list.eval(replaced).list.join("\n")
    for clue, pattern, replacement in _RIP_RELATIVE:
        if texts.str.contains(clue, literal=True).any():
            texts = texts.str.replace_all(pattern, replacement)
    return texts
