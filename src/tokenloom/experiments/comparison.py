"""Training tokenizers, and measuring them on text that they have not seen."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from datetime import UTC, datetime
from numbers import Integral
from typing import Any

from tokenloom.atomic import AnyPath
from tokenloom.corpus import Corpus, HeldOut, hold_out
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.experiments.experiment import Experiment
from tokenloom.experiments.lineup import Lineup, plan
from tokenloom.experiments.measurements import BASELINE, Measurement, by_family
from tokenloom.experiments.measuring import measure, reason_for
from tokenloom.experiments.metrics import Settings, lasting_figures
from tokenloom.experiments.notes import method_of, notes_on
from tokenloom.experiments.parallel_text import is_parallel, reference_for
from tokenloom.experiments.recommendation import recommend
from tokenloom.tokenizer import Tokenizer, load_tokenizer
from tokenloom.training import ALGORITHMS, options, train_sizes

DEFAULT_SIZES = tuple(2**power for power in range(9, 17))

_SAMPLE_BYTES = 2_000_000


def default_algorithms(domain: str) -> tuple[str, ...]:
    """BPE, beside what people in this domain use today.

    >>> default_algorithms("loda"), default_algorithms("text")
    (('bpe', 'triples'), ('bpe',))
    """
    return ("bpe", *(name for name, each in ALGORITHMS.items() if domain in each.domains))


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
    options.require_corpus(corpus)
    sizes = options.sizes(DEFAULT_SIZES if vocab_sizes is None else _listed(vocab_sizes))
    algorithms, boundaries = _listed(algorithms), _listed(boundaries)
    families = plan(algorithms, boundaries, domain_named(corpus.domain))
    existing = [_opened(each) for each in _listed(baselines)]
    if not families and not existing:
        raise TokenloomError("There is nothing to compare. Name an algorithm or a baseline.")
    parts = hold_out(corpus, held_out) if families else _untrained(corpus, held_out)
    parallel = is_parallel(parts.held_out, corpus)
    reference = reference_for(parts.held_out.groups, asked=reference_group, parallel=parallel)
    settings = Settings(context_length, model_width, reference)

    lineup = Lineup()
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
        except Exception as error:
            failures[family.name] = reason_for(error)
            continue
        lineup.add_run(family, run)
        if vocab_sizes is not None or not run.tokenizers:
            failures |= {f"{family.name}-{size}": why for size, why in run.refused.items()}
    for tokenizer in existing:
        lineup.add_baseline(tokenizer)

    measurements, unmeasured = measure(
        lineup.entrants, parts.held_out, every_group=parallel, executor=executor
    )
    failures |= unmeasured
    if not measurements:
        raise TokenloomError("\n".join(dict.fromkeys(failures.values())))

    tokenizers = {each.identity.name: _with_figures(lineup, each) for each in measurements}
    trained = [
        [each.identity for each in family]
        for family in by_family(measurements)
        if family[0].identity.algorithm != BASELINE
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
        measurements={each.identity.name: each for each in measurements},
        tokenizers=tokenizers,
        curves=lineup.curves,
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


def _with_figures(lineup: Lineup, measurement: Measurement) -> Tokenizer:
    """A baseline stays as it came, since its facts tell of its own training."""
    tokenizer = lineup.tokenizers[measurement.identity.name]
    if measurement.identity.algorithm == BASELINE:
        return tokenizer
    return tokenizer.with_facts(figures=lasting_figures(measurement))
