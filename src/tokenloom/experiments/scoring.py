"""`score`: train a small model on each tokenizer's ids, and measure its loss on held-out text.

Bits per byte count the same text for every tokenizer, so they can choose between algorithms and
boundaries, which counting tokens cannot. The model is in `transformer.py`.
"""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus import Corpus, hold_out
from tokenloom.domains import domain_named
from tokenloom.errors import Option, TokenloomError
from tokenloom.experiments.experiment import Experiment
from tokenloom.experiments.metrics import Measurement
from tokenloom.experiments.planned_model import Amount, parse_amount, whole_number
from tokenloom.experiments.recommendation import contenders, with_recommendation
from tokenloom.experiments.scores import Budget, Score
from tokenloom.progress import stage
from tokenloom.tokenizer import Tokenizer
from tokenloom.training.train import require_corpus
from tokenloom.views.text import short_number

_ON_A_CPU = (400_000, 1_536_000)
_ON_A_GPU = {"cuda": (10_000_000, 16_000_000), "mps": (3_000_000, 8_000_000)}
"""The default model's size and training tokens, by the kind of device."""
_LARGEST_MODEL = 100_000_000

_LEAST_BYTES_PER_TOKEN = 2
"""A small corpus gets fewer tokens by default, lest the model learn it by heart."""
_POOL_BYTES_PER_TOKEN = 12
"""Enough training text that even a tokenizer with long tokens meets none of it twice."""
_HELD_OUT_BYTES = 1_000_000
_LARGE_VOCABULARY = 16_384
"""Beyond this size the held-out text shrinks in proportion, since the whole softmax is slow."""
_POINTS_ON_A_CURVE = 10
_SPARSENESS_OF_A_CURVE = 12
"""Until training ends, the loss is measured on only one held-out window in this many."""


def score(
    experiment: Experiment,
    corpus: Corpus,
    *,
    names: Iterable[str] | None = None,
    model_size: Amount | None = None,
    training_tokens: Amount | None = None,
    seeds: int = 1,
    device: str | None = None,
) -> Experiment:
    """Train a small transformer for each tokenizer, at equal FLOPs, and measure its held-out loss.

    Scores that the experiment already has are kept if they had the same budget, and are otherwise
    dropped, since they cannot be compared. After Ctrl-C, the finished scores are returned with a
    warning, and scoring again goes on from there.

    Args:
        experiment: The result of `compare` or `load_experiment`. It is not changed.
        corpus: The corpus that was given to `compare`.
        names: The tokenizers to score. By default each algorithm and boundaries at the recommended
            size, except those that lose text; or the baselines, if nothing was trained.
        model_size: The parameters of the model that scores, without embeddings, such as "3M". By
            default 400k on a CPU, 3M on MPS and 10M on CUDA.
        training_tokens: The tokens that each model is trained on. By default 1.5M on a CPU, 8M
            on MPS and 16M on CUDA, or fewer if the corpus is small.
        seeds: How many models to train for each tokenizer. Several show the spread of the scores.
        device: A PyTorch device. By default CUDA or MPS if there is one, and otherwise the CPU.

    Returns:
        The experiment with `bits_per_byte` and `bits_per_unit` in its table. The scores decide
        which algorithm and boundaries it recommends.

    Raises:
        TokenloomError: If PyTorch is not installed, the corpus is not the experiment's, or a named
            tokenizer loses text.
    """
    scoring = plan_scoring(
        experiment,
        corpus,
        names=names,
        model_size=model_size,
        training_tokens=training_tokens,
        seeds=seeds,
        device=device,
    )
    scored = experiment
    try:
        for step in scoring.run():
            scored = step.experiment
    except KeyboardInterrupt:
        if scored is experiment:
            raise
        warnings.warn("Scoring was interrupted. The finished scores are kept.", stacklevel=2)
    return scored


def require_torch() -> None:
    if not find_spec("torch"):
        raise TokenloomError(
            "Scoring needs PyTorch, which is in the score extra. In tokenloom's folder, run: "
            'pip install -e ".[score]"'
        )


def default_names(experiment: Experiment) -> list[str]:
    """List the tokenizers that are scored unless others are named, the usual choice first."""
    usual = contenders(experiment) or experiment.measurements.values()
    return [each.info.name for each in usual if not each.loses_text]


# Planning


def plan_scoring(
    experiment: Experiment,
    corpus: Corpus,
    *,
    names: Iterable[str] | None = None,
    model_size: Amount | None = None,
    training_tokens: Amount | None = None,
    seeds: int = 1,
    device: str | None = None,
) -> Scoring:
    """Check the arguments of `score`, and settle the budget and the text. Nothing is trained."""
    require_torch()
    if not isinstance(experiment, Experiment):
        raise TokenloomError(
            f"Scoring needs an Experiment, not a {type(experiment).__name__}. "
            "Make one with compare(corpus) or load_experiment(folder)."
        )
    require_corpus(corpus)
    chosen = _checked_names(experiment, names)
    seeds = whole_number(seeds, "number of seeds")
    size = None if model_size is None else parse_amount(model_size, "model_size")
    tokens = None if training_tokens is None else parse_amount(training_tokens, "training_tokens")
    if size and size > _LARGEST_MODEL:
        raise TokenloomError(
            Option("model_size"),
            " is here the size of the small model that scores, which can have up to "
            f"{short_number(_LARGEST_MODEL)} parameters. Leave it out, or give one such as 3M.",
        )
    training = _training_text(experiment, corpus)

    from tokenloom.experiments.transformer import checked_device

    device = checked_device(device)
    usual_size, usual_tokens = _ON_A_GPU.get(device.partition(":")[0], _ON_A_CPU)
    tokens = tokens or min(usual_tokens, training.bytes // _LEAST_BYTES_PER_TOKEN + 1)
    largest = max(_LARGE_VOCABULARY, *(each.info.vocab_size for each in chosen))
    held_out_bytes = min(experiment.held_out.bytes, _HELD_OUT_BYTES * _LARGE_VOCABULARY // largest)
    budget = Budget.of(size or usual_size, tokens, held_out_bytes, device)
    earlier = experiment.budget
    if earlier and replace(earlier, held_out_bytes=held_out_bytes) == budget:
        budget = earlier
    return Scoring(experiment, [each.info.name for each in chosen], seeds, budget, training)


def _checked_names(experiment: Experiment, names: Iterable[str] | None) -> list[Measurement]:
    """Look up the tokenizers to score, and refuse any that loses text."""
    wanted = [names] if isinstance(names, str) else list(() if names is None else names)
    wanted = wanted or default_names(experiment) or experiment.names
    chosen = {each.info.name: each for each in map(experiment.measurement, wanted)}
    if lossy := [each.info.label for each in chosen.values() if each.loses_text]:
        raise TokenloomError(
            "A tokenizer that loses text gets no score, since its bits would describe less text "
            f"than the others'. That rules out {', '.join(lossy)}."
        )
    return list(chosen.values())


def _training_text(experiment: Experiment, corpus: Corpus) -> Corpus:
    """Divide the corpus again as the comparison did, or raise if it is not the same corpus."""
    if experiment.corpus_fingerprint is None:
        raise TokenloomError(
            "was saved without the fingerprint of its corpus, so the text that its tokenizers have "
            "not seen cannot be told from the rest. Run the comparison again, and score that.",
            place=experiment.name,
        )
    if corpus.fingerprint != experiment.corpus_fingerprint:
        raise TokenloomError(
            f'is not the corpus of the experiment "{experiment.name}": its documents differ. Read '
            f"{experiment.corpus_name} with the options of the comparison, and with the same ",
            Option("sample"),
            " if it had one.",
            place=corpus.name,
        )
    if corpus.fingerprint == experiment.held_out_fingerprint:
        raise TokenloomError(
            "measured its whole corpus, which leaves no text to train a model on. Compare again "
            "with ",
            Option("held_out", 0.1),
            ".",
            place=experiment.name,
        )
    share = experiment.options["held_out"]
    is_paired = isinstance(share, str)
    division = hold_out(
        corpus,
        experiment.held_out if is_paired else share,
        keep_near_copies=experiment.options["keep_near_copies"],
    )
    if not is_paired and division.held_out.fingerprint != experiment.held_out_fingerprint:
        raise TokenloomError(
            f'has the documents of the experiment "{experiment.name}", but under other groups or '
            "names, so other text would be held out. Read it as it was read for the comparison, or "
            "compare again.",
            place=corpus.name,
        )
    return division.training


# Training and measuring


class Step(NamedTuple):
    """One finished score, and the experiment with every score so far."""

    name: str
    score: Score
    experiment: Experiment


@dataclass(frozen=True)
class Scoring:
    """The models that are to be trained for an experiment."""

    experiment: Experiment
    names: Sequence[str]
    seeds: int
    budget: Budget
    training: Corpus

    @property
    def drops_scores(self) -> bool:
        """Whether the experiment has scores from another budget, which the new ones replace."""
        return self.experiment.budget not in (None, self.budget)

    def run(self) -> Iterator[Step]:
        """Train each model that has no score yet. Every tokenizer gets one before any gets two."""
        measurements = {
            name: replace(each, scores=()) if self.drops_scores else each
            for name, each in self.experiment.measurements.items()
        }
        to_do = [
            (name, seed)
            for seed in range(self.seeds)
            for name in self.names
            if seed >= len(measurements[name].scores)
        ]
        training = self.training.sample(_POOL_BYTES_PER_TOKEN * self.budget.training_tokens)
        held_out = self.experiment.held_out.sample(self.budget.held_out_bytes)
        for number, (name, seed) in enumerate(to_do, start=1):
            title = f"Scoring {name} ({number} of {len(to_do)})"
            result = _train(
                self.experiment.tokenizer(name), training, held_out, self.budget, seed, title
            )
            before = measurements[name]
            measurements = measurements | {name: replace(before, scores=(*before.scores, result))}
            scored = replace(self.experiment, measurements=measurements, budget=self.budget)
            yield Step(name, result, with_recommendation(scored))


def _train(
    tokenizer: Tokenizer, training: Corpus, held_out: Corpus, budget: Budget, seed: int, title: str
) -> Score:
    """Train one model, and measure it."""
    from tokenloom.experiments.transformer import Learner, memory_checked

    started = time.perf_counter()
    batches = Stream.of(training, tokenizer).batches(budget, seed)
    unseen = Stream.of(held_out, tokenizer).ids
    checkpoints = np.linspace(0, budget.steps, _POINTS_ON_A_CURVE + 1).round()
    curve, latest = [], ""
    with stage(title) as advance, memory_checked():
        learner = Learner(budget, tokenizer.vocab_size + 1, seed)
        for step in learner.train(batches):
            if step in checkpoints:
                bits = learner.bits(unseen, 1 if step == budget.steps else _SPARSENESS_OF_A_CURVE)
                curve.append((step * budget.batch_tokens, bits / held_out.bytes))
                latest = f"{bits / held_out.bytes:.3f} bits per byte"
            advance(step / budget.steps, latest)
    units = int(domain_named(held_out.domain).count_units(pl.Series(held_out.texts())).sum())
    per_unit = bits / units if units else None
    return Score(seed, bits / held_out.bytes, per_unit, curve, time.perf_counter() - started)


@dataclass(frozen=True)
class Stream:
    """A corpus's ids end to end, with a separator before each document and after the last.

    The separator is one id past the vocabulary, since not every tokenizer has an end token.
    """

    ids: NDArray[np.int64]
    token_starts: NDArray[np.int64]
    """Where each separator is in `ids`."""
    byte_starts: NDArray[np.int64]
    """How many bytes of text come before each separator."""

    @classmethod
    def of(cls, corpus: Corpus, tokenizer: Tokenizer) -> Stream:
        """Encode a corpus. Its documents are ordered by hash, whatever the order of its files."""
        encoded = corpus.map(partial(_encode, tokenizer), stage="Encoding")
        documents = [ids for shard in encoded for ids in shard]
        order = np.argsort(corpus.index["hash"].to_numpy())
        lengths = np.array([len(ids) for ids in documents])[order]
        ids = np.concatenate([documents[at] for at in order], dtype=np.int64)
        starts = np.append(0, lengths.cumsum())
        return cls(
            np.insert(ids, starts, tokenizer.vocab_size),
            starts + np.arange(len(starts)),
            np.append(0, corpus.index["size"].to_numpy()[order].cumsum(dtype=np.int64)),
        )

    def batches(self, budget: Budget, seed: int) -> Iterator[NDArray[np.int64]]:
        """Yield batches of windows that are spread evenly over the text, in a random order.

        The places are chosen in bytes, so every tokenizer reads the same places in the same order.
        """
        places = np.linspace(0, self.byte_starts[-1], budget.steps * budget.windows, endpoint=False)
        shuffled = np.random.default_rng(seed).permutation(places)
        starts = np.interp(shuffled, self.byte_starts, self.token_starts).astype(np.int64)
        for batch in starts.reshape(budget.steps, budget.windows, 1):
            yield self.ids.take(batch + np.arange(budget.context + 1), mode="wrap")


def _encode(tokenizer: Tokenizer, documents: pl.DataFrame) -> list[NDArray[np.uint32]]:
    encoded = tokenizer.encode_documents(documents["text"])
    return np.split(encoded.ids, encoded.offsets[1:-1])
