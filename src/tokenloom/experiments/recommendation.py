"""The size to start from: the largest whose tokens the corpus shows often enough."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tokenloom.experiments.metrics import ENOUGH_OCCURRENCES, ENOUGH_SHARE, TokenizerInfo

_NEARLY_ENOUGH = 0.85


@dataclass(frozen=True)
class Recommendation:
    name: str
    reason: str


def recommend(family: Sequence[TokenizerInfo], *, has_rivals: bool = False) -> Recommendation:
    """Choose among tokenizers that differ only in size, given from the smallest up."""
    qualified = [each for each in family if _share(each) >= ENOUGH_SHARE]
    chosen = qualified[-1] if qualified else max(family, key=_share)
    size = f"{chosen.vocab_size:,}"
    seen = f"occur {ENOUGH_OCCURRENCES} times or more in the training text"
    rule = f"at least {ENOUGH_SHARE:.0%} of the learned tokens {seen}"
    if not chosen.learned:
        reason = f"At {size} entries it has no learned tokens, so there is nothing to judge it by."
    elif not qualified:
        reason = (
            f"The corpus is small: among the sizes tried, there is none at which {rule}. "
            f"{size} comes closest, with {_percent(chosen)}."
        )
    elif chosen is family[-1]:
        reason = (
            f"At {size} entries, {_percent(chosen)} of the learned tokens {seen}, "
            f"where {ENOUGH_SHARE:.0%} is enough. Larger sizes were not tried."
        )
    else:
        larger = family[family.index(chosen) + 1]
        reason = (
            f"{size} is the largest size at which {rule}: {_percent(chosen)} do, "
            f"against {_percent(larger)} at {larger.vocab_size:,}."
        )
    # On code the share can stay near the mark over several sizes, so that chance decides.
    larger_ones = family[family.index(chosen) + 1 :]
    if close := [each for each in larger_ones if _share(each) >= _NEARLY_ENOUGH]:
        reason += (
            f" It is a close call: {close[-1].vocab_size:,} has {_percent(close[-1])}, "
            "and gives fewer tokens."
        )
    if has_rivals:
        reason += f" Only {chosen.family}, the first that was asked for, is considered."
    return Recommendation(chosen.name, reason)


def _share(info: TokenizerInfo) -> float:
    """Below every real share where nothing was learned, so that any other size is preferred."""
    return (info.well_trained or 0) / info.learned if info.learned else -1.0


def _percent(info: TokenizerInfo) -> str:
    # A size that falls short must never be rounded up to enough.
    share = _share(info)
    return f"{share if share >= ENOUGH_SHARE else min(share, ENOUGH_SHARE - 0.001):.1%}"
