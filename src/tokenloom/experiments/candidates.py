"""The tokenizers of a comparison: naming them, and collecting them for measuring."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokenloom.atomic import safe_name
from tokenloom.experiments.measure import Candidate, TokenTable
from tokenloom.experiments.metrics import (
    BASELINE,
    ENOUGH_OCCURRENCES,
    Measurement,
    TokenizerInfo,
    exported_metrics,
)
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.merges import Integers, Unmerger
from tokenloom.training.train import (
    TrainingRun,
)

_POINTS_ON_A_CURVE = 300
_POINTS_BELOW = 100


class Family(NamedTuple):
    """One algorithm with one choice of each option. Its tokenizers differ only in size."""

    name: str
    algorithm: str
    boundaries: str | None
    normalizer: str | None
    digits: int | None


@dataclass
class Candidates:
    """The tokenizers of a comparison, collected for measuring."""

    tokenizers: dict[str, Tokenizer] = field(default_factory=dict)
    """Every tokenizer, by its name in the experiment."""
    to_encode: list[Candidate] = field(default_factory=list)
    """The tokenizers that must encode the held-out text: of a BPE's sizes, only the largest."""
    curves: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    """For each family of BPEs, rows of (vocabulary size, held-out tokens)."""

    def add_run(self, family: Family, run: TrainingRun) -> None:
        """Add a run's tokenizers. Sizes that the corpus could not fill give one tokenizer."""
        asked_for = {run.tokenizers[size].vocab_size: size for size in sorted(run.tokenizers)[::-1]}
        sizes = sorted(asked_for.values())
        # A run has a curve when its smaller sizes are the first merges of its largest.
        if run.curve is not None and sizes:
            self.curves[family.name] = _thin_curve(run.curve, sizes)
            self._add_nested(family, run, sizes, run.tokenizers[sizes[-1]].backend.unmerger)
        else:
            for size in sizes:
                self._add_nested(family, run, [size], None)

    def add_baseline(self, tokenizer: Tokenizer) -> None:
        """Add an existing tokenizer, under a name that no other tokenizer or family has."""
        others = [info for candidate in self.to_encode for info in candidate.sizes]
        name = safe_name(tokenizer.name, [*self.tokenizers, *(each.family for each in others)])
        table = TokenTable.of(tokenizer)
        info = TokenizerInfo(
            name=name,
            label=name if any(each.label == tokenizer.name for each in others) else tokenizer.name,
            algorithm=BASELINE,
            boundaries=tokenizer.facts.boundaries,
            normalizer=tokenizer.facts.normalizer,
            digits=tokenizer.facts.digits,
            family=name,
            vocab_size=tokenizer.vocab_size,
            learned=int(table.is_learned.sum()),
            # Counts from another corpus say nothing about this one.
            well_trained=None,
        )
        self.tokenizers[name] = tokenizer
        self.to_encode.append(Candidate(tokenizer, table, [info]))

    def with_metrics(self, measurement: Measurement) -> Tokenizer:
        """Give the measured tokenizer, with its metrics in its metadata if it was trained here.

        A baseline is left unchanged, since its metadata describes its own training.
        """
        tokenizer = self.tokenizers[measurement.info.name]
        if measurement.info.is_baseline:
            return tokenizer
        return tokenizer.with_facts(metrics=exported_metrics(measurement))

    def _add_nested(
        self, family: Family, run: TrainingRun, sizes: list[int], unmerger: Unmerger | None
    ) -> None:
        """Add one candidate for `sizes`, whose smaller tokenizers `unmerger` derives."""
        largest = run.tokenizers[sizes[-1]]
        table = TokenTable.of(largest, unmerger)
        size_entries = [self._add_trained(family, run, size, table) for size in sizes]
        expansions = [
            unmerger.between(smaller, larger).table
            for smaller, larger in pairwise(each.vocab_size for each in size_entries)
            if unmerger
        ]
        self.to_encode.append(Candidate(largest, table, size_entries, expansions))

    def _add_trained(
        self, family: Family, run: TrainingRun, size: int, table: TokenTable
    ) -> TokenizerInfo:
        """Name the run's tokenizer of one size, keep it, and describe it."""
        tokenizer = run.tokenizers[size]
        name = safe_name(f"{family.name}-{tokenizer.vocab_size}", self.tokenizers)
        self.tokenizers[name] = tokenizer.with_facts(name=name)
        counts = np.array(tokenizer.facts.token_counts)[table.is_learned[: tokenizer.vocab_size]]
        return TokenizerInfo(
            name=name,
            label=name,
            algorithm=family.algorithm,
            boundaries=tokenizer.facts.boundaries,
            normalizer=family.normalizer,
            digits=family.digits,
            family=family.name,
            vocab_size=tokenizer.vocab_size,
            learned=len(counts),
            well_trained=int((counts >= ENOUGH_OCCURRENCES).sum()),
            training_seconds=run.seconds[size],
            fell_short=run.tokenizers[max(run.tokenizers)].vocab_size
            == tokenizer.vocab_size
            < max(run.tokenizers),
        )


def _thin_curve(curve: Integers, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Keep the rows at `sizes`, and others evenly spread on a logarithmic axis.

    Those below the smallest size are not drawn, but the data's bound may lie among them.
    """
    start, last = curve[0, 0], curve[-1, 0]
    first = sizes[0] if sizes[0] < last else start
    spread = [
        np.geomspace(start, first, _POINTS_BELOW),
        np.geomspace(first, last, _POINTS_ON_A_CURVE),
    ]
    wanted = [*np.concatenate(spread).round(), *sizes]
    return [(size, tokens) for size, tokens in curve[np.isin(curve[:, 0], wanted)].tolist()]
