"""Training tokenizers, and measuring them on text that they have not seen."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from tokenloom.atomic import AnyPath, safe_name
from tokenloom.corpus import Corpus, HeldOut, hold_out
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Domain
from tokenloom.errors import Message, TokenloomError, choose
from tokenloom.experiments.experiment import Experiment
from tokenloom.experiments.measure import FAILURES, Candidate, TokenTable, measure, reason_for
from tokenloom.experiments.metrics import (
    BASELINE,
    ENOUGH_OCCURRENCES,
    Measurement,
    Settings,
    TokenizerInfo,
    by_family,
    exported_metrics,
)
from tokenloom.experiments.recommendation import recommend
from tokenloom.experiments.results import is_parallel, preparation_gap, reference_for
from tokenloom.tokenizer import Tokenizer, load_tokenizer
from tokenloom.tokenizer.boundaries import BOUNDARIES, find_boundaries
from tokenloom.tokenizer.merges import Integers, Unmerger
from tokenloom.training import ALGORITHMS
from tokenloom.training.train import (
    TrainingRun,
    checked_boundaries,
    checked_sizes,
    require_corpus,
    train_sizes,
)

DEFAULT_SIZES = tuple(2**power for power in range(9, 17))

_SAMPLE_BYTES = 2_000_000


_POINTS_ON_A_CURVE = 300


def default_algorithms(domain: str) -> tuple[str, ...]:
    """BPE, beside what people in this domain use today.

    >>> default_algorithms("loda"), default_algorithms("text")
    (('bpe', 'triples'), ('bpe',))
    """
    return (
        "bpe",
        *(name for name, each in ALGORITHMS.items() if each.form in domain_named(domain).forms),
    )


def compare(
    corpus: Corpus,
    *,
    vocab_sizes: Iterable[int] | None = None,
    algorithms: Iterable[str] = ("bpe",),
    baselines: Iterable[Tokenizer | AnyPath] = (),
    held_out: float | Corpus = 0.1,
    boundaries: str | Iterable[str] | None = None,
    special_tokens: Sequence[str] = (),
    group_weights: Mapping[str, float] | None = None,
    context_length: int = 512,
    model_width: int = 768,
    reference_group: str | None = None,
    name: str | None = None,
    executor: Executor | None = None,
) -> Experiment:
    """Train every size, algorithm and boundaries, and measure them and the baselines.

    With `algorithms=()` nothing is trained, and `held_out=1` then measures the whole corpus.

    >>> corpus = Corpus.from_texts(f"thread {number} of the warp" for number in range(200))
    >>> compare(corpus, vocab_sizes=[270, 280]).names
    ['bpe-270', 'bpe-280']
    """
    require_corpus(corpus)
    sizes = checked_sizes(DEFAULT_SIZES if vocab_sizes is None else _listed(vocab_sizes))
    algorithms, boundaries = _listed(algorithms), _listed(boundaries)
    families = _families(algorithms, boundaries, domain_named(corpus.domain))
    existing = [_opened(each) for each in _listed(baselines)]
    if not families and not existing:
        raise TokenloomError("There is nothing to compare. Name an algorithm or a baseline.")
    parts = hold_out(corpus, held_out) if families else _untrained(corpus, held_out)
    parallel = is_parallel(parts.held_out, corpus)
    reference = reference_for(parts.held_out.groups, asked=reference_group, parallel=parallel)
    settings = Settings(context_length, model_width, reference)

    candidates = Candidates()
    failures: dict[str, str] = {}
    for family in families:
        try:
            run = train_sizes(
                parts.training,
                sizes,
                algorithm=family.algorithm,
                boundaries=family.boundaries,
                special_tokens=special_tokens,
                group_weights=group_weights,
                held_out=parts.held_out,
                executor=executor,
            )
        except FAILURES as error:
            failures[family.name] = reason_for(error)
            continue
        candidates.add_run(family, run)
        if vocab_sizes is not None or not run.tokenizers:
            failures |= {f"{family.name}-{size}": why for size, why in run.refused.items()}
    for tokenizer in existing:
        candidates.add_baseline(tokenizer)

    measurements, unmeasured = measure(
        candidates.to_encode, parts.held_out, every_group=parallel, executor=executor
    )
    failures |= unmeasured
    if not measurements:
        first, *others = dict.fromkeys(failures.values())
        raise TokenloomError(first, *(Message("\n", reason) for reason in others))

    tokenizers = {each.info.name: _with_metrics(candidates, each) for each in measurements}
    trained = [
        [each.info for each in family]
        for family in by_family(measurements)
        if not family[0].info.is_baseline
    ]
    return Experiment(
        # A shell in another locale can hand over a name that is not Unicode.
        name=(name or corpus.name).encode(errors="surrogateescape").decode(errors="replace"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        corpus_name=corpus.name,
        options={
            "vocab_sizes": None if vocab_sizes is None else sizes,
            "algorithms": algorithms,
            "baselines": [tokenizer.name for tokenizer in existing],
            "held_out": held_out.name if isinstance(held_out, Corpus) else float(held_out),
            "boundaries": boundaries,
            "special_tokens": _listed(special_tokens),
            "group_weights": {group: float(w) for group, w in (group_weights or {}).items()},
        },
        method=method_of(parts),
        notes=notes_on(measurements, tokenizers, corpus, parts),
        failures=failures,
        recommendation=recommend(trained[0], has_rivals=len(trained) > 1) if trained else None,
        settings=settings,
        measurements={each.info.name: each for each in measurements},
        tokenizers=tokenizers,
        curves=candidates.curves,
        held_out=parts.held_out.sample(_SAMPLE_BYTES),
        held_out_fingerprint=parts.held_out.fingerprint,
    )


def _listed(given: Any) -> list[Any]:
    """One name in place of a list means that name, and not its letters."""
    if isinstance(given, str | os.PathLike | Integral | Tokenizer):
        return [given]
    return [] if given is None else list(given)


def _opened(baseline: Tokenizer | AnyPath) -> Tokenizer:
    return baseline if isinstance(baseline, Tokenizer) else load_tokenizer(baseline)


def _untrained(corpus: Corpus, held_out: float | Corpus) -> HeldOut:
    """With nothing to train, no document needs to be dropped or set aside.

    A share is still held out as usual, so that the result can be overlaid on other experiments.
    """
    if not isinstance(held_out, Corpus) and held_out != 1:
        return hold_out(corpus, held_out)
    whole = held_out if isinstance(held_out, Corpus) else corpus
    if not whole.bytes:
        raise TokenloomError(f"There is nothing to measure: {whole.name} holds no text.")
    method = f"Nothing was trained, so all of {whole.name} was measured."
    return HeldOut(corpus, whole, method, dropped=0)


def _with_metrics(candidates: Candidates, measurement: Measurement) -> Tokenizer:
    """A baseline stays as it came, since its facts tell of its own training."""
    tokenizer = candidates.tokenizers[measurement.info.name]
    if measurement.info.is_baseline:
        return tokenizer
    return tokenizer.with_facts(metrics=exported_metrics(measurement))


class Family(NamedTuple):
    """One training run, which gives tokenizers that differ only in size."""

    name: str
    algorithm: str
    boundaries: str | None


def _families(algorithms: Sequence[str], boundaries: Sequence[str], domain: Domain) -> list[Family]:
    """Every algorithm with every choice of boundaries. A mistake is found before any work."""
    asked = list(dict.fromkeys(find_boundaries(each).name for each in boundaries))
    families: list[Family] = []
    for name in dict.fromkeys(algorithms):
        algorithm = choose(ALGORITHMS, name, "algorithm")
        choices: Sequence[str | None] = asked if asked and algorithm.takes_boundaries else [None]
        for choice in choices:
            checked_boundaries(choice, algorithm, domain)
            suffix = f"-{choice if choice in BOUNDARIES else 'custom'}" if len(choices) > 1 else ""
            taken = [family.name for family in families]
            families.append(Family(safe_name(name + suffix, taken), name, choice))
    return families


@dataclass
class Candidates:
    tokenizers: dict[str, Tokenizer] = field(default_factory=dict)
    to_encode: list[Candidate] = field(default_factory=list)
    curves: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    def add_run(self, family: Family, run: TrainingRun) -> None:
        """Each real size once, however many of the sizes asked for the corpus could not fill."""
        asked_for = {run.tokenizers[size].vocab_size: size for size in sorted(run.tokenizers)[::-1]}
        sizes = sorted(asked_for.values())
        # A run has a curve when its smaller sizes are the first merges of its largest.
        if run.curve is not None and sizes:
            self.curves[family.name] = _thinned(run.curve, sizes)
            self._add_nested(family, run, sizes, run.tokenizers[sizes[-1]].backend.unmerger)
        else:
            for size in sizes:
                self._add_nested(family, run, [size], None)

    def add_baseline(self, tokenizer: Tokenizer) -> None:
        others = [info for candidate in self.to_encode for info in candidate.sizes]
        name = safe_name(tokenizer.name, [*self.tokenizers, *(each.family for each in others)])
        table = TokenTable.of(tokenizer)
        info = TokenizerInfo(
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
        self.to_encode.append(Candidate(tokenizer, table, [info]))

    def _add_nested(
        self, family: Family, run: TrainingRun, sizes: list[int], unmerger: Unmerger | None
    ) -> None:
        largest = run.tokenizers[sizes[-1]]
        table = TokenTable.of(largest, unmerger)
        infos = [self._add_trained(family, run, size, table) for size in sizes]
        expansions = [
            unmerger.between(smaller, larger).table
            for smaller, larger in pairwise(each.vocab_size for each in infos)
            if unmerger
        ]
        self.to_encode.append(Candidate(largest, table, infos, expansions))

    def _add_trained(
        self, family: Family, run: TrainingRun, size: int, table: TokenTable
    ) -> TokenizerInfo:
        tokenizer = run.tokenizers[size]
        name = safe_name(f"{family.name}-{tokenizer.vocab_size}", self.tokenizers)
        self.tokenizers[name] = tokenizer.with_facts(name=name)
        counts = np.array(tokenizer.facts.token_counts)[table.is_learned[: tokenizer.vocab_size]]
        return TokenizerInfo(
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


def method_of(parts: HeldOut) -> str:
    sentences = [parts.method]
    if parts.dropped:
        sentences.append(f"Documents dropped as they also occur in training: {parts.dropped:,}.")
    sentences.append(f"The figures come from {parts.held_out.bytes:,} bytes.")
    return " ".join(sentences)


def notes_on(
    measurements: Sequence[Measurement],
    tokenizers: Mapping[str, Tokenizer],
    corpus: Corpus,
    parts: HeldOut,
) -> list[str]:
    """Each note once, however many sizes it holds for."""
    notes = [
        note
        for each in measurements
        for note in _notes_on(each, tokenizers[each.info.name], corpus)
    ]
    if lossy := _losing_text(measurements):
        notes.append(
            f"Some documents do not come back exactly from {', '.join(lossy)}. "
            "Losing text can save tokens, so read such counts beside the round trips."
        )
    pieces = len(parts.training) + len(parts.held_out) + parts.dropped
    if parts.training is not corpus and pieces > len(corpus):
        notes.append(
            "Long documents were cut into blocks of lines, so the lengths, the share that fits "
            "the context and the round trips are those of blocks."
        )
    return list(dict.fromkeys(notes))


def _losing_text(measurements: Sequence[Measurement]) -> list[str]:
    """Their labels, or that of their family where every size does."""
    labels = []
    for members in by_family(measurements):
        lossy = [each.info.label for each in members if each.loses_text]
        labels += [members[0].info.family] if len(lossy) == len(members) > 1 else lossy
    return labels


def _notes_on(measurement: Measurement, tokenizer: Tokenizer, corpus: Corpus) -> Iterator[str]:
    info, facts = measurement.info, tokenizer.facts
    who = info.label if info.is_baseline else info.family
    if facts.form:
        yield (
            f"{who} reads the text respelled in the {facts.form} form. Its tokens are counted on "
            "that spelling, and bytes on the same text as for the others."
        )
    if tokenizer.form.drops:
        yield f"{who} has no tokens for {tokenizer.form.drops}, and drops them."
    if not info.is_baseline:
        yield from (f"{who}: {note}" for note in facts.notes)
    elif facts.knows_preparation:
        if gap := preparation_gap(facts, corpus):
            yield f"{who} was trained on text prepared differently from this corpus ({gap})."
        elif facts.corpus_fingerprint == corpus.fingerprint:
            yield (
                f"{who} was trained on this whole corpus. If the held-out text is part of it, "
                "its figures are flattered."
            )
