"""The tokenizers that an experiment sets against each other: those it trains, and baselines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokenloom.domains.domain import Domain
from tokenloom.errors import choose
from tokenloom.experiments.measurements import BASELINE, Identity
from tokenloom.experiments.measuring import Entrant
from tokenloom.experiments.metrics import ENOUGH_OCCURRENCES
from tokenloom.experiments.names import safe_name
from tokenloom.experiments.token_table import TokenTable
from tokenloom.experiments.unmerging import NO_MERGES, Integers, spellings
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.boundaries import BOUNDARIES, find_boundaries
from tokenloom.tokenizer.models.model import parts_of
from tokenloom.training import ALGORITHMS, Run, options

_POINTS_ON_A_CURVE = 300


class Family(NamedTuple):
    """One training run, which gives tokenizers that differ only in size."""

    name: str
    algorithm: str
    boundaries: str | None


def plan(algorithms: Sequence[str], boundaries: Sequence[str], domain: Domain) -> list[Family]:
    """Every algorithm with every choice of boundaries. A mistake is found before any work."""
    asked = list(dict.fromkeys(find_boundaries(each).name for each in boundaries))
    families: list[Family] = []
    for name in dict.fromkeys(algorithms):
        algorithm = choose(ALGORITHMS, name, "algorithm")
        choices: Sequence[str | None] = asked if asked and algorithm.takes_boundaries else [None]
        for choice in choices:
            options.boundaries(choice, algorithm, domain)
            suffix = f"-{choice if choice in BOUNDARIES else 'custom'}" if len(choices) > 1 else ""
            taken = [family.name for family in families]
            families.append(Family(safe_name(name + suffix, taken), name, choice))
    return families


@dataclass
class Lineup:
    tokenizers: dict[str, Tokenizer] = field(default_factory=dict)
    entrants: list[Entrant] = field(default_factory=list)
    curves: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    def add_run(self, family: Family, run: Run) -> None:
        """Each real size once, however many of the sizes asked for the corpus could not fill."""
        asked_for = {run.tokenizers[size].vocab_size: size for size in sorted(run.tokenizers)[::-1]}
        sizes = sorted(asked_for.values())
        # A run has a curve when its smaller sizes are the first merges of its largest.
        if run.curve is not None and sizes:
            self.curves[family.name] = _thinned(run.curve, sizes)
            self._add_nested(family, run, sizes, parts_of(run.tokenizers[sizes[-1]].merges))
        else:
            for size in sizes:
                self._add_nested(family, run, [size], NO_MERGES)

    def add_baseline(self, tokenizer: Tokenizer) -> None:
        others = [identity for entrant in self.entrants for identity in entrant.identities]
        name = safe_name(tokenizer.name, [*self.tokenizers, *(each.family for each in others)])
        table = TokenTable.of(tokenizer)
        identity = Identity(
            name=name,
            label=name if any(each.label == tokenizer.name for each in others) else tokenizer.name,
            algorithm=BASELINE,
            boundaries=tokenizer.facts.boundaries,
            family=name,
            vocab_size=tokenizer.vocab_size,
            learned=int(table.is_learned.sum()),
            # Counts from another corpus say nothing about this one.
            well_trained=None,
        )
        self.tokenizers[name] = tokenizer
        self.entrants.append(Entrant(tokenizer, table, [identity]))

    def _add_nested(self, family: Family, run: Run, sizes: list[int], merges: Integers) -> None:
        largest = run.tokenizers[sizes[-1]]
        table = TokenTable.of(largest, merges)
        identities = [self._add_trained(family, run, size, table) for size in sizes]
        first = largest.vocab_size - len(merges)
        steps = [
            spellings(smaller, merges[smaller - first : larger - first])
            for smaller, larger in pairwise(each.vocab_size for each in identities)
        ]
        self.entrants.append(Entrant(largest, table, identities, steps))

    def _add_trained(self, family: Family, run: Run, size: int, table: TokenTable) -> Identity:
        tokenizer = run.tokenizers[size]
        name = safe_name(f"{family.name}-{tokenizer.vocab_size}", self.tokenizers)
        self.tokenizers[name] = tokenizer.with_facts(name=name)
        counts = np.array(tokenizer.facts.token_counts)[table.is_learned[: tokenizer.vocab_size]]
        return Identity(
            name=name,
            label=name,
            algorithm=family.algorithm,
            boundaries=tokenizer.facts.boundaries,
            family=family.name,
            vocab_size=tokenizer.vocab_size,
            learned=len(counts),
            well_trained=int((counts >= ENOUGH_OCCURRENCES).sum()),
            training_seconds=run.seconds[size],
        )


def _thinned(curve: Integers, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Rows that are evenly spread on a logarithmic axis, from the smallest size asked for."""
    last = curve[-1, 0]
    first = sizes[0] if sizes[0] < last else curve[0, 0]
    wanted = [*np.geomspace(first, last, _POINTS_ON_A_CURVE).round(), *sizes]
    return [(size, tokens) for size, tokens in curve[np.isin(curve[:, 0], wanted)].tolist()]
