"""A training run: one algorithm on one corpus, at one size or at many."""

import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError, choose
from tokenloom.tokenizer import Facts, Tokenizer
from tokenloom.training import options
from tokenloom.training.algorithms import ALGORITHMS
from tokenloom.training.counting import Cutting
from tokenloom.training.recipe import Order
from tokenloom.training.warming import warm_up


@dataclass(frozen=True)
class Run:
    """Results by the size that was asked for. A corpus may not fill that size."""

    tokenizers: dict[int, Tokenizer]
    refused: dict[int, str]
    seconds: dict[int, float]
    """The work that all sizes shared, and that of the one size."""
    curve: NDArray[np.int64] | None
    """For `bpe`, rows of (size, held-out tokens) at every size."""


def train(
    corpus: Corpus,
    *,
    vocab_size: int,
    algorithm: str = "bpe",
    boundaries: str | None = None,
    special_tokens: Sequence[str] = (),
    group_weights: Mapping[str, float] | None = None,
    executor: Executor | None = None,
) -> Tokenizer:
    """Train a tokenizer on the whole corpus. The same input always gives the same tokenizer.

    >>> tokenizer = train(Corpus.from_texts(["the warp and the weft"]), vocab_size=300)
    >>> [piece.text for piece in tokenizer.split("the weft").pieces]
    ['the', ' weft']
    """
    run = train_sizes(
        corpus,
        [vocab_size],
        algorithm=algorithm,
        boundaries=boundaries,
        special_tokens=special_tokens,
        group_weights=group_weights,
        executor=executor,
    )
    if run.refused:
        raise TokenloomError(run.refused[vocab_size])
    return run.tokenizers[vocab_size]


def train_sizes(
    corpus: Corpus,
    sizes: Iterable[int],
    *,
    algorithm: str = "bpe",
    boundaries: str | None = None,
    special_tokens: Sequence[str] = (),
    group_weights: Mapping[str, float] | None = None,
    held_out: Corpus | None = None,
    executor: Executor | None = None,
) -> Run:
    """Train at several sizes, doing once whatever they can share."""
    options.require_corpus(corpus)
    wanted = options.sizes(sizes)
    chosen = choose(ALGORITHMS, algorithm, "algorithm")
    domain = domain_named(corpus.domain)
    cutting = Cutting(
        options.boundaries(boundaries, chosen, domain),
        options.special_tokens(special_tokens, corpus),
        domain.forms[chosen.form].respell if chosen.form else None,
        options.weights(group_weights, corpus),
    )
    facts = Facts(
        domain=domain.name,
        algorithm=chosen.name,
        boundaries=cutting.boundaries.name if chosen.takes_boundaries else None,
        form=chosen.form,
        preparation=replace(corpus.preparation, special_tokens=cutting.special_tokens),
        corpus_fingerprint=corpus.fingerprint,
    )
    warm_up()
    started = time.perf_counter()
    learned = chosen.recipe(Order(corpus, cutting, wanted[-1], facts, held_out, executor))
    shared = time.perf_counter() - started

    run = Run({}, {}, {}, learned.curve)
    filled: Tokenizer | None = None
    for size in wanted:
        if size < learned.smallest:
            run.refused[size] = (
                f"A vocabulary of {size:,} is too small for {chosen.name}, which needs "
                f"{learned.base}. The smallest size that works is {learned.smallest}."
            )
            continue
        if filled is None:
            started = time.perf_counter()
            tokenizer = learned.at_size(size)
            seconds = shared + time.perf_counter() - started
            filled = tokenizer if tokenizer.vocab_size < size else None
        run.tokenizers[size], run.seconds[size] = _named(tokenizer, size), seconds
    return run


def _named(tokenizer: Tokenizer, asked: int) -> Tokenizer:
    facts, real = tokenizer.facts, tokenizer.vocab_size
    short = f"The corpus fills only {real:,} of the {asked:,} entries that were asked for."
    return tokenizer.with_facts(
        name=f"{facts.algorithm}-{real}",
        requested_size=asked,
        notes=(*facts.notes, short) if real < asked else facts.notes,
    )
