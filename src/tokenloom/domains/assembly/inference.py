"""Which architecture a listing is in, from how its bytes agree with the text beside them."""

import re
from collections.abc import Iterable, Sequence
from statistics import fmean

from tokenloom.domains.assembly.architectures import Architecture
from tokenloom.domains.assembly.functions import Run
from tokenloom.domains.assembly.words import REGISTER

Sample = tuple[bytes, str]
"""The bytes of one instruction, and what the listing prints for them."""

_REGISTER = re.compile(rf"(?<![\w.]){REGISTER}(?!\w)")
_LEAST_AGREEMENT = 0.6


def infer(
    samples: Sequence[Sample], candidates: Iterable[Architecture], preferred: Architecture | None
) -> Architecture | None:
    """The candidate that agrees best, unless none does or equals would decode differently."""
    from tokenloom.domains.assembly.decoding import decode

    agreements, texts = {}, {}
    for candidate in candidates:
        decoded = decode([Run(0, code, candidate) for code, _ in samples])
        texts[candidate] = tuple(text for text, _ in decoded)
        agreements[candidate] = fmean(
            _agreement(text, printed) if size == len(code) and text.count("\n") == 1 else 0
            for (text, size), (code, printed) in zip(decoded, samples, strict=True)
        )
    most = max(agreements.values())
    best = [candidate for candidate, agreement in agreements.items() if agreement == most]
    if most < _LEAST_AGREEMENT or preferred in best:
        return preferred
    return best[0] if len({texts[candidate] for candidate in best}) == 1 else preferred


def _agreement(decoded: str, printed: str) -> float:
    """Tools differ in mnemonics and operand order, but much less in initials and registers."""
    printed = printed.lower().replace("%", "")
    ours, theirs = set(_REGISTER.findall(decoded)), set(_REGISTER.findall(printed))
    same_registers = len(ours & theirs) / len(ours) if ours else not theirs - {"rip"}
    return (same_registers + (decoded.removeprefix("c.")[0] == printed[0])) / 2
