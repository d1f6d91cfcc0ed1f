"""Machine code, as binaries, listings or typed instructions. One function is one document."""

import polars as pl

from tokenloom.domains.assembly.architectures import ARCHITECTURES
from tokenloom.domains.assembly.binaries import read_binary, recognises_binary
from tokenloom.domains.assembly.dialects import recognises
from tokenloom.domains.assembly.listings import (
    PRINTED_TEXT_NOTE,
    prepare,
    prepare_documents,
    read_listing,
)
from tokenloom.domains.assembly.syntax import NEXT, NEXT_TOKEN, roles
from tokenloom.domains.domain import Domain, Form

__all__ = ["ARCHITECTURES", "ASSEMBLY", "NEXT_TOKEN", "PRINTED_TEXT_NOTE"]


def _to_undertale(texts: pl.Series) -> pl.Series:
    return texts.str.strip_suffix("\n").str.replace_all("\n", NEXT, literal=True)


def _from_undertale(text: str) -> str:
    r"""A dataset's window ends in the break after its last instruction.

    >>> _from_undertale("push rbp [NEXT] ret [NEXT]")
    'push rbp\nret\n'
    """
    if not text or "\n" in text:
        return text
    return text.removesuffix(NEXT.rstrip()).replace(NEXT, "\n") + "\n"


_UNDERTALE = Form(
    "The line ends are then spelled as `[NEXT]` between instructions.",
    _to_undertale,
    _from_undertale,
)

ASSEMBLY = Domain(
    name="assembly",
    title="Assembly",
    unit="instruction",
    boundaries="instruction",
    is_code=True,
    description=(
        "It was trained on prepared assembly: an instruction a line, in lower case, with numbers "
        "in decimal, no commas or labels, and single spaces between words."
    ),
    example="push rbp\nmov rbp rsp\nret\n",
    recognises=recognises,
    prepare=prepare,
    prepare_documents=prepare_documents,
    count_units=lambda texts: texts.str.count_matches("\n", literal=True),
    roles=roles,
    forms={"undertale": _UNDERTALE},
    read_listing=read_listing,
    recognises_binary=recognises_binary,
    read_binary=read_binary,
)
