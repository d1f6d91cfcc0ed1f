"""Which architecture a listing is in, from how its bytes agree with the text beside them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from statistics import fmean

from tokenloom.domains.assembly.architectures import Architecture
from tokenloom.domains.assembly.words import REGISTER

Sample = tuple[bytes, str]
"""The bytes of one instruction, and what the listing prints for them."""

_REGISTER = re.compile(rf"(?<![\w.]){REGISTER}(?!\w)")
_LEAST_AGREEMENT = 0.6


def infer(
    samples: Sequence[Sample], candidates: Iterable[Architecture], preferred: Architecture | None
) -> Architecture | None:
    """The candidate that agrees best, unless none does or equals would decode differently."""
    from tokenloom.domains.assembly.decoding import as_printed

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
