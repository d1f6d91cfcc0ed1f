"""`compare`: train tokenizers, measure them on held-out text, and build an `Experiment`.

A comparison holds out part of the corpus, trains each family (one algorithm with one choice of
boundaries) at every size, adds the baselines, and measures them all. A tokenizer that fails is
listed with its reason, and the others are kept.
"""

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

_HELD_OUT_SAMPLE_BYTES = 2_000_000
"""About how much of the held-out text an experiment keeps, to show documents from."""
_POINTS_ON_A_CURVE = 300


class Family(NamedTuple):
    """One algorithm with one choice of boundaries. Its tokenizers differ only in size."""

    name: str
    algorithm: str
    boundaries: str | None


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
    """Train tokenizers at several sizes, measure them on held-out text, and recommend a size.

    Args:
        corpus: The documents to train on and, unless `held_out` is a corpus, to measure on.
        vocab_sizes: The sizes to train, special tokens included. By default the powers of two
            from 512 to 65,536. A size that the corpus cannot fill appears once, at its real size.
        algorithms: The names of the algorithms to train. The size is recommended for the first.
            With `()`, nothing is trained and only the baselines are measured.
        baselines: Existing tokenizers to measure too, or anything that `load_tokenizer` takes.
        held_out: The share of the corpus's bytes to measure on, or a second corpus. With
            `algorithms=()`, `1` measures the whole corpus.
        boundaries: One or several pre-tokenizers, each a name or a regular expression. Each is
            tried with every algorithm that takes boundaries. By default the domain's.
        special_tokens: Texts that are always one token.
        group_weights: How many times each group counts in training; 1 for a group that is not
            named. Weights never change the measuring.
        context_length: The most tokens that the model sees at once, for `fits_context`.
        model_width: The width of the model's embedding, for `embedding_parameters`.
        reference_group: On parallel text, the group that the others are compared with. By default
            English, or else the first.
        name: The experiment's name. By default the corpus's.
        executor: Where the shards are processed. By default a thread for each core.

    Returns:
        The experiment. Its `failures` list any tokenizer that could not be trained or measured.

    Raises:
        TokenloomError: If an argument is invalid, or no tokenizer could be measured.

    >>> corpus = Corpus.from_texts(f"thread {number} of the warp" for number in range(200))
    >>> compare(corpus, vocab_sizes=[270, 280]).names
    ['bpe-270', 'bpe-280']
    """
    require_corpus(corpus)
    sizes = checked_sizes(DEFAULT_SIZES if vocab_sizes is None else _as_list(vocab_sizes))
    algorithms, boundaries = _as_list(algorithms), _as_list(boundaries)
    families = _families(algorithms, boundaries, domain_named(corpus.domain))
    baseline_tokenizers = [_as_tokenizer(each) for each in _as_list(baselines)]
    if not families and not baseline_tokenizers:
        raise TokenloomError("There is nothing to compare. Name an algorithm or a baseline.")
    division = (
        hold_out(corpus, held_out) if families else _hold_out_without_training(corpus, held_out)
    )
    parallel = is_parallel(division.held_out, corpus)
    reference = reference_for(division.held_out.groups, asked=reference_group, parallel=parallel)
    settings = Settings(context_length, model_width, reference)

    candidates = Candidates()
    failures: dict[str, str] = {}
    for family in families:
        try:
            run = train_sizes(
                division.training,
                sizes,
                algorithm=family.algorithm,
                boundaries=family.boundaries,
                special_tokens=special_tokens,
                group_weights=group_weights,
                held_out=division.held_out,
                executor=executor,
            )
        except FAILURES as error:
            failures[family.name] = reason_for(error)
            continue
        candidates.add_run(family, run)
        if vocab_sizes is not None or not run.tokenizers:
            failures |= {f"{family.name}-{size}": why for size, why in run.refused.items()}
    for tokenizer in baseline_tokenizers:
        candidates.add_baseline(tokenizer)

    measurements, unmeasured = measure(
        candidates.to_encode, division.held_out, every_group=parallel, executor=executor
    )
    failures |= unmeasured
    if not measurements:
        first, *others = dict.fromkeys(failures.values())
        raise TokenloomError(first, *(Message("\n", reason) for reason in others))

    tokenizers = {each.info.name: _with_metrics(candidates, each) for each in measurements}
    trained_families = [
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
            "baselines": [tokenizer.name for tokenizer in baseline_tokenizers],
            "held_out": held_out.name if isinstance(held_out, Corpus) else float(held_out),
            "boundaries": boundaries,
            "special_tokens": _as_list(special_tokens),
            "group_weights": {group: float(w) for group, w in (group_weights or {}).items()},
        },
        method=_describe_method(division),
        notes=_collect_notes(measurements, tokenizers, corpus, division),
        failures=failures,
        recommendation=recommend(trained_families[0], has_rivals=len(trained_families) > 1)
        if trained_families
        else None,
        settings=settings,
        measurements={each.info.name: each for each in measurements},
        tokenizers=tokenizers,
        curves=candidates.curves,
        held_out=division.held_out.sample(_HELD_OUT_SAMPLE_BYTES),
        held_out_fingerprint=division.held_out.fingerprint,
    )


def default_algorithms(domain: str) -> tuple[str, ...]:
    """List the algorithms that the app preselects: BPE, and those that the domain uses today.

    >>> default_algorithms("loda"), default_algorithms("text")
    (('bpe', 'triples'), ('bpe',))
    """
    return (
        "bpe",
        *(name for name, each in ALGORITHMS.items() if each.form in domain_named(domain).forms),
    )


# Reading the arguments


def _as_list(argument: Any) -> list[Any]:
    """Make an argument a list. A single name, path, size or tokenizer becomes its only item."""
    if isinstance(argument, str | os.PathLike | Integral | Tokenizer):
        return [argument]
    return [] if argument is None else list(argument)


def _as_tokenizer(baseline: Tokenizer | AnyPath) -> Tokenizer:
    return baseline if isinstance(baseline, Tokenizer) else load_tokenizer(baseline)


def _families(algorithms: Sequence[str], boundaries: Sequence[str], domain: Domain) -> list[Family]:
    """Pair every algorithm with every choice of boundaries, raising for a bad one up front."""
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


def _hold_out_without_training(corpus: Corpus, held_out: float | Corpus) -> HeldOut:
    """Choose the text to measure when nothing is trained, so that no document need be set aside.

    A share below 1 is still held out as usual, so the result can be overlaid on other experiments.
    """
    if not isinstance(held_out, Corpus) and held_out != 1:
        return hold_out(corpus, held_out)
    whole = held_out if isinstance(held_out, Corpus) else corpus
    if not whole.bytes:
        raise TokenloomError(f"There is nothing to measure: {whole.name} holds no text.")
    method = f"Nothing was trained, so all of {whole.name} was measured."
    return HeldOut(corpus, whole, method, dropped=0)


# Collecting the tokenizers to measure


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
            family=family.name,
            vocab_size=tokenizer.vocab_size,
            learned=len(counts),
            well_trained=int((counts >= ENOUGH_OCCURRENCES).sum()),
            training_seconds=run.seconds[size],
        )


def _thin_curve(curve: Integers, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Keep the rows at `sizes`, and others evenly spread on a logarithmic axis.

    The rows start at the smallest of `sizes`, or at the curve's start if that size is its end.
    """
    last = curve[-1, 0]
    first = sizes[0] if sizes[0] < last else curve[0, 0]
    wanted = [*np.geomspace(first, last, _POINTS_ON_A_CURVE).round(), *sizes]
    return [(size, tokens) for size, tokens in curve[np.isin(curve[:, 0], wanted)].tolist()]


def _with_metrics(candidates: Candidates, measurement: Measurement) -> Tokenizer:
    """Give the measured tokenizer, with its metrics in its metadata if it was trained here.

    A baseline is left unchanged, since its metadata describes its own training.
    """
    tokenizer = candidates.tokenizers[measurement.info.name]
    if measurement.info.is_baseline:
        return tokenizer
    return tokenizer.with_facts(metrics=exported_metrics(measurement))


# The experiment's method and notes


def _describe_method(division: HeldOut) -> str:
    """Say how the held-out text was chosen, and how much of it there is."""
    sentences = [division.method]
    if division.dropped:
        sentences.append(f"Documents dropped as they also occur in training: {division.dropped:,}.")
    sentences.append(f"The metrics come from {division.held_out.bytes:,} bytes.")
    return " ".join(sentences)


def _collect_notes(
    measurements: Sequence[Measurement],
    tokenizers: Mapping[str, Tokenizer],
    corpus: Corpus,
    division: HeldOut,
) -> list[str]:
    """List the caveats on the metrics. A note that holds for several sizes appears once."""
    notes = [
        note
        for each in measurements
        for note in _notes_on_tokenizer(each, tokenizers[each.info.name], corpus)
    ]
    if lossy := _lossy_labels(measurements):
        notes.append(
            f"Some documents do not come back exactly from {', '.join(lossy)}. "
            "Losing text can save tokens, so read such counts beside the round trips."
        )
    documents_after_division = len(division.training) + len(division.held_out) + division.dropped
    if division.training is not corpus and documents_after_division > len(corpus):
        notes.append(
            "Long documents were cut into blocks of lines, so the lengths, the share that fits "
            "the context and the round trips are those of blocks."
        )
    return list(dict.fromkeys(notes))


def _lossy_labels(measurements: Sequence[Measurement]) -> list[str]:
    """Name the tokenizers that lose text. A family is named once if all its sizes do."""
    labels = []
    for members in by_family(measurements):
        lossy = [each.info.label for each in members if each.loses_text]
        labels += [members[0].info.family] if len(lossy) == len(members) > 1 else lossy
    return labels


def _notes_on_tokenizer(
    measurement: Measurement, tokenizer: Tokenizer, corpus: Corpus
) -> Iterator[str]:
    """Yield the caveats on one tokenizer: its form, its training notes and its training text."""
    info, metadata = measurement.info, tokenizer.facts
    subject = info.label if info.is_baseline else info.family
    if metadata.form:
        yield (
            f"{subject} reads the text respelled in the {metadata.form} form. Its tokens are "
            "counted on that spelling, and bytes on the same text as for the others."
        )
    if tokenizer.form.drops:
        yield f"{subject} has no tokens for {tokenizer.form.drops}, and drops them."
    if not info.is_baseline:
        yield from (f"{subject}: {note}" for note in metadata.notes)
    elif metadata.knows_preparation:
        if gap := preparation_gap(metadata, corpus):
            yield f"{subject} was trained on text prepared differently from this corpus ({gap})."
        elif metadata.corpus_fingerprint == corpus.fingerprint:
            yield (
                f"{subject} was trained on this whole corpus. If the held-out text is part of it, "
                "its metrics are flattered."
            )
