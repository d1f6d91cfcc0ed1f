"""Text that says the same in every group, where token counts can be compared across scripts."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from tokenloom.corpus import Corpus
from tokenloom.errors import TokenloomError, choose

if TYPE_CHECKING:
    from tokenloom.experiments.experiment import Experiment

RELATIVE_ONLY = (
    "Each tokenizer is set against its own count for the reference. So this shows how evenly it "
    "treats the groups, and not which tokenizer takes the fewest tokens."
)

_ENGLISH = re.compile(r"(en|eng|english)([-_.].*)?", re.IGNORECASE)


def is_parallel(held_out: Corpus, source: Corpus) -> bool:
    """A single document in each group proves nothing, unless it is from a parallel `source`."""
    if len(held_out) == len(held_out.groups) > 1:
        return source.is_parallel and held_out.head(len(held_out))["name"].n_unique() == 1
    return held_out.is_parallel


def reference_for(groups: Collection[str], *, asked: str | None, parallel: bool) -> str | None:
    """The group that others are set against: the one asked for, or English, or the first.

    >>> reference_for(["de", "eng_Latn"], asked=None, parallel=True)
    'eng_Latn'
    """
    if asked is None:
        english = (group for group in sorted(groups) if _ENGLISH.fullmatch(group))
        return next(english, min(groups)) if parallel else None
    if not parallel:
        raise TokenloomError(
            f'"{asked}" cannot be a reference group, because the held-out text is not parallel. '
            "That takes a table with the same sections in every group, and --group-column."
        )
    return choose({group: group for group in groups}, asked, "group")


def worst_off(experiment: Experiment) -> str | None:
    reference = experiment.reference_group
    if reference is None:
        return None
    recommendation = experiment.recommendation
    leading = experiment.measurement(recommendation.name if recommendation else experiment.names[0])
    tokens = {group: tally.tokens for group, tally in leading.groups.items()}
    worst = max(tokens, key=tokens.__getitem__)
    opening = f'With {leading.identity.label}, "{worst}" is worst off'
    if worst == reference or not tokens[reference]:
        return f"{opening}: no other group needs more tokens for the same content."
    ratio = tokens[worst] / tokens[reference]
    return (
        f'{opening}: it needs {ratio:.2f} times the tokens of "{reference}" for the same content.'
    )
