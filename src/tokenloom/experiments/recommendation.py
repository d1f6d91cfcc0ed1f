"""Recommending a vocabulary size: the largest whose tokens occur often enough in training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tokenloom.experiments.metrics import ENOUGH_OCCURRENCES, ENOUGH_SHARE, TokenizerInfo

_NEARLY_ENOUGH = 0.85
"""A larger size with this share of well-trained tokens is mentioned as a close call."""


@dataclass(frozen=True)
class Recommendation:
    """The name of the recommended tokenizer, and the reason in sentences."""

    name: str
    reason: str


def recommend(family: Sequence[TokenizerInfo], *, has_rivals: bool = False) -> Recommendation:
    """Choose the largest size with enough well-trained tokens, or else the closest to that.

    `family` lists tokenizers that differ only in size, smallest first. `has_rivals` says that other
    families were trained too, which the reason then mentions.
    """
    qualified = [each for each in family if _well_trained_share(each) >= ENOUGH_SHARE]
    chosen = qualified[-1] if qualified else max(family, key=_well_trained_share)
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
    # On code the share can stay near the threshold over several sizes, so chance picks among them.
    larger_ones = family[family.index(chosen) + 1 :]
    if close := [each for each in larger_ones if _well_trained_share(each) >= _NEARLY_ENOUGH]:
        reason += (
            f" It is a close call: {close[-1].vocab_size:,} has {_percent(close[-1])}, "
            "and gives fewer tokens."
        )
    if has_rivals:
        reason += f" Only {chosen.family}, the first that was asked for, is considered."
    return Recommendation(chosen.name, reason)


def _well_trained_share(info: TokenizerInfo) -> float:
    """Give the share of learned tokens that are well trained.

    With no learned tokens it is -1, so that any other size is preferred.
    """
    return (info.well_trained or 0) / info.learned if info.learned else -1.0


def _percent(info: TokenizerInfo) -> str:
    # A size that falls short must never be rounded up to enough.
    share = _well_trained_share(info)
    return f"{share if share >= ENOUGH_SHARE else min(share, ENOUGH_SHARE - 0.001):.1%}"
