"""Merges for the libraries that keep none: tiktoken and sentencepiece rank whole tokens."""

from collections.abc import Mapping
from itertools import pairwise
from math import inf


def merges_from_ranks(ranks: Mapping[str, float]) -> list[tuple[str, ...]]:
    """The pair that each token is made from, best first.

    Nothing outside a token affects how its inside is joined, so encoding it alone finds the
    only pair that can make it. A token that no pair can make gets no merge.

    >>> merges_from_ranks({"bc": 0, "ab": 1, "abc": 2, "xyz": 3})
    [('b', 'c'), ('a', 'b'), ('a', 'bc')]
    """
    merges = []
    for token in sorted(ranks, key=ranks.__getitem__):
        parts = list(token)
        joined = [ranks.get(left + right, inf) for left, right in pairwise(token)]
        while len(parts) > 2 and (best := min(joined)) < inf:
            at = joined.index(best)
            parts[at] += parts.pop(at + 1)
            del joined[at]
            if at:
                joined[at - 1] = ranks.get(parts[at - 1] + parts[at], inf)
            if at < len(joined):
                joined[at] = ranks.get(parts[at] + parts[at + 1], inf)
        if len(parts) == 2:
            merges.append(tuple(parts))
    return merges
