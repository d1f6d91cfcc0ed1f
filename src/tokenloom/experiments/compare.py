"""`compare`: train tokenizers, measure them on held-out text, and build an `Experiment`.

A comparison holds out part of the corpus, trains each family (one algorithm with one choice of
boundaries, normalizer and digits) at every size, adds the baselines, and measures them all. A
tokenizer that fails is listed with its reason, and the others are kept.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import product
from numbers import Real
from typing import Any

import polars as pl

from tokenloom.atomic import AnyPath, safe_name
from tokenloom.corpus import Corpus, HeldOut, hold_out
from tokenloom.corpus.held_out import held_out_whole
from tokenloom.domains import domain_named
from tokenloom.domains.domain import Domain
from tokenloom.errors import Message, TokenloomError, choose
from tokenloom.experiments.candidates import Candidates, Family
from tokenloom.experiments.differences import standouts
from tokenloom.experiments.experiment import Experiment
from tokenloom.experiments.languages import reference_for, with_compressed_sizes
from tokenloom.experiments.measure import FAILURES, measure, reason_for
from tokenloom.experiments.metrics import (
    Measurement,
    Settings,
    by_family,
)
from tokenloom.experiments.planned_model import (
    DEFAULT_CONTEXT_LENGTH,
    Amount,
    PlannedModel,
    nearest_power_of_two,
)
from tokenloom.experiments.recommendation import with_recommendation
from tokenloom.experiments.results import preparation_gap
from tokenloom.tokenizer import Tokenizer, load_tokenizer
from tokenloom.tokenizer.boundaries import BOUNDARIES, find_boundaries
from tokenloom.tokenizer.data import DEFAULT_ALGORITHM
from tokenloom.tokenizer.pipeline import normalizing
from tokenloom.training import ALGORITHMS
from tokenloom.training.control import checked_control
from tokenloom.training.train import (
    checked_boundaries,
    checked_digits,
    checked_normalizer,
    checked_sizes,
    integer_weights,
    name_suffix,
    require_corpus,
    train_sizes,
)

DEFAULT_HELD_OUT = 0.1

_DEFAULT_SIZES = tuple(2**power for power in range(9, 19))
_ALWAYS_UP_TO = 65_536
_HELD_OUT_SAMPLE_BYTES = 2_000_000
"""About how much of the held-out text an experiment keeps, to show documents from."""


def compare(
    corpus: Corpus,
    *,
    vocab_sizes: Iterable[int] | None = None,
    algorithms: Iterable[str] = (DEFAULT_ALGORITHM,),
    baselines: Iterable[Tokenizer | AnyPath] = (),
    held_out: float | Corpus = DEFAULT_HELD_OUT,
    keep_near_copies: bool = False,
    boundaries: str | Iterable[str] | None = None,
    normalizer: str | Iterable[str | None] | None = None,
    digits: int | Iterable[int | None] | None = None,
    special_tokens: Sequence[str] = (),
    control_tokens: Sequence[str] = (),
    chat: str | None = None,
    group_weights: Mapping[str, float] | None = None,
    model_size: Amount | None = None,
    training_bytes: Amount | None = None,
    model_width: int | None = None,
    context_length: int = DEFAULT_CONTEXT_LENGTH,
    reference_group: str | None = None,
    name: str | None = None,
    executor: Executor | None = None,
) -> Experiment:
    """Train tokenizers at several sizes, measure them on held-out text, and recommend a size.

    Args:
        corpus: The documents to train on and, unless `held_out` is a corpus, to measure on.
        vocab_sizes: The sizes to train, special tokens included. By default the powers of two
            from 512 to 65,536, or up to 262,144 if the model calls for that. A size that the corpus
            cannot fill appears once, at its real size.
        algorithms: The names of the algorithms to train, in any order. With `()`, nothing is
            trained and only the baselines are measured.
        baselines: Existing tokenizers to measure too, or anything that `load_tokenizer` takes.
        held_out: The share of the corpus's bytes to measure on, or a second corpus. With
            `algorithms=()`, `1` measures the whole corpus.
        keep_near_copies: Train and measure on every document. By default, documents that hardly
            differ count once, since a twin in training would flatter the metrics.
        boundaries: One or several pre-tokenizers, each a name or a regular expression. Each is
            tried with every algorithm that takes boundaries. By default the domain's.
        normalizer: `"nfc"`, `"nfkc"` or `"lowercase"`; or several to try, with `None` for none.
            What it changes does not count as lost, and bytes are counted before it.
        digits: The most digits in a row that a token may hold; or several limits to try, with
            `None` for the boundaries' own. Each is tried with every choice of boundaries.
        special_tokens: Texts that are always one token.
        control_tokens: More tokens that only code inserts, and no document or message can spell.
        chat: `"chatml"`, or a Jinja template, for `encode_chat`. Its control tokens are added.
        group_weights: How many times each group counts in training; 1 for a group that is not
            named. Weights never change the measuring.
        model_size: The planned model's parameters without its embeddings, as a number or a string
            such as "350M". By default what is usual at `model_width`, or else 85M.
        training_bytes: The distinct text that the model will be trained on, as a number or a string
            such as "40GB". By default the corpus before sampling, with near-copies counted once.
        model_width: The width of the model's embedding. By default what is usual at its size.
        context_length: The most tokens that the model sees at once, for `fits_context`.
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
    settings = Settings().updated(
        context_length=context_length,
        model_size=model_size,
        model_width=model_width,
        training_bytes=training_bytes,
    )
    sizes = checked_sizes(
        default_sizes(settings.model) if vocab_sizes is None else _as_list(vocab_sizes)
    )
    algorithms, boundaries = _as_list(algorithms), _as_list(boundaries)
    normalizers = list(dict.fromkeys(map(checked_normalizer, _as_list(normalizer))))
    limits = list(dict.fromkeys(map(checked_digits, _as_list(digits))))
    families = _families(algorithms, boundaries, normalizers, limits, domain_named(corpus.domain))
    control = checked_control(control_tokens, chat)
    baseline_tokenizers = [_as_tokenizer(each) for each in _as_list(baselines)]
    if not families and not baseline_tokenizers:
        raise TokenloomError("There is nothing to compare. Name an algorithm or a baseline.")
    integer_weights(group_weights, corpus)
    if families or not (isinstance(held_out, Corpus) or held_out == 1):
        division = hold_out(corpus, held_out, keep_near_copies=keep_near_copies, executor=executor)
    else:
        division = _measure_all(corpus, held_out if isinstance(held_out, Corpus) else corpus)
    parallel = division.shared_names is not None
    reference = reference_for(division.held_out.groups, asked=reference_group, parallel=parallel)
    # A whole group may be held out, or hold nothing but near-copies.
    weights = {
        group: weight
        for group, weight in (group_weights or {}).items()
        if group in division.training.groups
    }

    candidates = Candidates()
    failures: dict[str, str] = {}
    for family in families:
        try:
            run = train_sizes(
                division.training,
                sizes,
                algorithm=family.algorithm,
                boundaries=family.boundaries,
                normalizer=family.normalizer,
                digits=family.digits,
                special_tokens=special_tokens,
                control=control,
                group_weights=weights,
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

    measurements, unmeasured, token_counts = measure(
        candidates.to_encode,
        division.held_out,
        shared_names=division.shared_names,
        executor=executor,
    )
    failures |= unmeasured
    if not measurements:
        first, *others = dict.fromkeys(failures.values())
        raise TokenloomError(first, *(Message("\n", reason) for reason in others))

    sample = replace(division.held_out.sample(_HELD_OUT_SAMPLE_BYTES), sampled_from=None)
    if not parallel:
        measurements = with_compressed_sizes(measurements, sample)
    tokenizers = {each.info.name: candidates.with_metrics(each) for each in measurements}
    distinct_bytes = division.distinct_bytes if corpus.sampled_from is None else None
    experiment = Experiment(
        # A shell in another locale can hand over a name that is not Unicode.
        name=(name or corpus.name).encode(errors="surrogateescape").decode(errors="replace"),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        corpus_name=corpus.name,
        options={
            "vocab_sizes": None if vocab_sizes is None else sizes,
            "algorithms": algorithms,
            "baselines": [tokenizer.name for tokenizer in baseline_tokenizers],
            "held_out": held_out.name if isinstance(held_out, Corpus) else float(held_out),
            "keep_near_copies": bool(keep_near_copies),
            "boundaries": boundaries,
            "normalizer": normalizers,
            "digits": limits,
            "special_tokens": _as_list(special_tokens),
            "control_tokens": _as_list(control_tokens),
            "chat": chat,
            "group_weights": {group: float(w) for group, w in (group_weights or {}).items()},
        },
        method=_describe_method(division),
        notes=[
            *_notes_on_normalizers(measurements, division.held_out, executor),
            *_collect_notes(measurements, tokenizers, corpus, division),
        ],
        failures=failures,
        recommendation=None,
        settings=replace(settings, reference_group=reference),
        measurements={each.info.name: each for each in measurements},
        tokenizers=tokenizers,
        curves=candidates.curves,
        held_out=sample,
        held_out_fingerprint=division.held_out.fingerprint,
        standouts=standouts(division.held_out, token_counts),
        corpus_fingerprint=corpus.fingerprint,
        distinct_bytes=(distinct_bytes or corpus.distinct_bytes(executor)) if families else None,
        trained_on_bytes=division.training.bytes,
    )
    return with_recommendation(experiment)


def default_sizes(model: PlannedModel) -> list[int]:
    """List the sizes that are tried for a model unless others are named.

    >>> default_sizes(PlannedModel(70 * 10**9, 8192))[-3:]
    [65536, 131072, 262144]
    """
    largest = max(_ALWAYS_UP_TO, nearest_power_of_two(model.vocab_size))
    return [size for size in _DEFAULT_SIZES if size <= largest]


def default_algorithms(domain: str) -> tuple[str, ...]:
    """List the algorithms that the app preselects: BPE, and those that the domain uses today.

    >>> default_algorithms("loda"), default_algorithms("text")
    (('bpe', 'triples'), ('bpe',))
    """
    return (
        DEFAULT_ALGORITHM,
        *(name for name, each in ALGORITHMS.items() if each.form in domain_named(domain).forms),
    )


# Reading the arguments


def _as_list(argument: Any) -> list[Any]:
    """Make an argument a list. A single name, path, size or tokenizer becomes its only item."""
    if isinstance(argument, str | os.PathLike | Real | Tokenizer):
        return [argument]
    return [] if argument is None else list(argument)


def _as_tokenizer(baseline: Tokenizer | AnyPath) -> Tokenizer:
    return baseline if isinstance(baseline, Tokenizer) else load_tokenizer(baseline)


def _families(
    algorithms: Sequence[str],
    boundaries: Sequence[str],
    normalizers: Sequence[str | None],
    limits: Sequence[int | None],
    domain: Domain,
) -> list[Family]:
    """Pair every algorithm with every choice of options, raising for bad boundaries up front."""
    asked = list(dict.fromkeys(find_boundaries(each).name for each in boundaries))
    families: list[Family] = []
    for name in dict.fromkeys(algorithms):
        algorithm = choose(ALGORITHMS, name, "algorithm")
        choices: Sequence[str | None] = asked if asked and algorithm.takes_boundaries else [None]
        own_limits = limits if limits and algorithm.takes_boundaries else [None]
        for choice, normalizer, digits in product(choices, normalizers or [None], own_limits):
            checked_boundaries(choice, algorithm, domain)
            suffix = f"-{choice if choice in BOUNDARIES else 'custom'}" if len(choices) > 1 else ""
            suffix += name_suffix(normalizer, digits)
            unique = safe_name(name + suffix, [family.name for family in families])
            families.append(Family(unique, name, choice, normalizer, digits))
    return families


def _measure_all(corpus: Corpus, whole: Corpus) -> HeldOut:
    """Measure on all of `whole`. With nothing trained, no document need be set aside."""
    if not whole.bytes:
        raise TokenloomError(f"There is nothing to measure: {whole.name} holds no text.")
    return held_out_whole(
        corpus, whole, f"Nothing was trained, so all of {whole.name} was measured."
    )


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
    if division.near_copies:
        notes.append(division.near_copies)
    if division.in_blocks:
        notes.append(
            "Long documents were cut into blocks of lines, so the lengths, the share that fits "
            "the context and the round trips are those of blocks."
        )
    return list(dict.fromkeys(notes))


def _notes_on_normalizers(
    measurements: Sequence[Measurement], held_out: Corpus, executor: Executor | None
) -> Iterator[str]:
    """Say how much of the held-out text each normalizer that was asked for changes."""
    for name in filter(None, dict.fromkeys(each.info.normalizer for each in measurements)):
        shards = held_out.map(partial(_count_changed, name), stage="Normalizing", executor=executor)
        yield (
            f"The {name} normalizer changes {sum(shards):,} of {len(held_out):,} held-out "
            "documents. That does not count as lost text, and bytes are counted before it."
        )


def _count_changed(normalizer: str, shard: pl.DataFrame) -> int:
    return int((normalizing(normalizer).normalize(shard["text"]) != shard["text"]).sum())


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
        yield from filter(None, [tokenizer.unfamiliar(corpus.notations)])
        if gap := preparation_gap(metadata, corpus):
            yield f"{subject} was trained on text prepared differently from this corpus ({gap})."
        elif metadata.corpus_fingerprint == corpus.fingerprint:
            yield (
                f"{subject} was trained on this whole corpus. If the held-out text is part of it, "
                "its metrics are flattered."
            )
