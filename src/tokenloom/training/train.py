"""`train`: one algorithm on one corpus, at one vocabulary size or at many.

This file checks the arguments, calls the algorithm's trainer, and names the results.
"""

import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.corpus import Corpus
from tokenloom.domains import DOMAINS, domain_named
from tokenloom.domains.domain import PREPARED_FORM, Domain
from tokenloom.errors import Option, TokenloomError, choose
from tokenloom.progress import reported_to, stage
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.backends.huggingface import Engine
from tokenloom.tokenizer.boundaries import BOUNDARIES, MOST_DIGITS, Boundaries, find_boundaries
from tokenloom.tokenizer.data import DEFAULT_ALGORITHM, MAX_VOCAB_SIZE, Metadata
from tokenloom.tokenizer.pipeline import TRAINING_NORMALIZERS, Pipeline, normalizing
from tokenloom.tokenizer.spec import bpe_model
from tokenloom.training.algorithms import ALGORITHMS, Algorithm
from tokenloom.training.bpe import learn_merges
from tokenloom.training.control import NO_CONTROL, Control, checked_control
from tokenloom.training.counting import count_between_seams
from tokenloom.training.trainer import CONTROL_AND_UNKNOWN, TrainingInput
from tokenloom.views.text import noun

GREATEST_WEIGHT = 1000


@dataclass(frozen=True)
class TrainingRun:
    """The results of `train_sizes`, keyed by the size asked for, which a corpus may not fill."""

    tokenizers: dict[int, Tokenizer]
    refused: dict[int, str]
    """The reason for each size that is too small."""
    seconds: dict[int, float]
    """The time for each size: that of the work which all sizes share, plus its own."""
    curve: NDArray[np.int64] | None
    """For `bpe` with held-out text, a row of (size, held-out tokens) for every size."""


def train(
    corpus: Corpus,
    *,
    vocab_size: int,
    algorithm: str = DEFAULT_ALGORITHM,
    boundaries: str | None = None,
    normalizer: str | None = None,
    digits: int | None = None,
    special_tokens: Sequence[str] = (),
    control_tokens: Sequence[str] = (),
    chat: str | None = None,
    group_weights: Mapping[str, float] | None = None,
    executor: Executor | None = None,
) -> Tokenizer:
    """Train a tokenizer on the whole corpus. The same input always gives the same tokenizer.

    Args:
        corpus: The training text, from `read_corpus` or `Corpus.from_texts`.
        vocab_size: The number of entries, control and special tokens included. If the corpus
            cannot fill it, the tokenizer is smaller and says so in its notes.
        algorithm: A name from `ALGORITHMS`, such as `"bpe"`, `"unigram"` or `"wordpiece"`.
        boundaries: The pre-tokenizer: a name from `BOUNDARIES`, or a regular expression. The
            default is the algorithm's, or else the domain's.
        normalizer: `"nfc"`, `"nfkc"` or `"lowercase"`, to change all text before it is cut.
        digits: The most digits in a row that a token may hold. By default the boundaries decide.
        special_tokens: Strings that are always one token. They come after any that the corpus
            was read with.
        control_tokens: More tokens that only code inserts, and no document or message can spell.
            One with a usual name for it, such as `<|startoftext|>`, becomes the start token.
        chat: `"chatml"`, or a Jinja template, for `encode_chat`. Its control tokens are added.
        group_weights: How many times each group counts, from 0 to 1,000. A group that is not
            named counts once, and 0 leaves a group out.
        executor: Where the corpus is counted, such as on a Dask cluster. The default is threads.

    Raises:
        TokenloomError: If an argument is invalid, the size is too small for the algorithm, or
            the corpus holds no text.

    >>> tokenizer = train(Corpus.from_texts(["the warp and the weft"] * 2), vocab_size=300)
    >>> [piece.text for piece in tokenizer.split("the weft").pieces]
    ['the', ' weft']
    """
    run = train_sizes(
        corpus,
        [vocab_size],
        algorithm=algorithm,
        boundaries=boundaries,
        normalizer=normalizer,
        digits=digits,
        special_tokens=special_tokens,
        control=checked_control(control_tokens, chat),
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
    algorithm: str = DEFAULT_ALGORITHM,
    boundaries: str | None = None,
    normalizer: str | None = None,
    digits: int | None = None,
    special_tokens: Sequence[str] = (),
    control: Control = NO_CONTROL,
    group_weights: Mapping[str, float] | None = None,
    held_out: Corpus | None = None,
    executor: Executor | None = None,
) -> TrainingRun:
    """Train at several sizes, doing only once the work that they share.

    The arguments are those of `train`, with `control` for its `control_tokens` and `chat`. A size
    that is too small goes into `refused` and raises no error. With `held_out`, the run has a
    `curve` if the algorithm can give one.
    """
    require_corpus(corpus)
    wanted = checked_sizes(sizes)
    chosen = choose(ALGORITHMS, algorithm, "algorithm")
    domain = domain_named(corpus.domain)
    chosen_boundaries = checked_boundaries(boundaries, chosen, domain)
    special = checked_special_tokens(special_tokens, corpus, control)
    normalizer, digits = checked_normalizer(normalizer), checked_digits(digits)
    _require_support(chosen, normalizer, digits, control)
    pipeline = replace(
        Pipeline.of(chosen_boundaries, digits), normalizers=normalizing(normalizer).normalizers
    )
    metadata = Metadata(
        domain=domain.name,
        algorithm=chosen.name,
        boundaries=chosen_boundaries.name if chosen.takes_boundaries else None,
        digits=digits,
        normalizer=normalizer,
        form=chosen.form.name if chosen.form else None,
        preparation=replace(corpus.preparation, special_tokens=special),
        knows_preparation=True,
        notations=corpus.notations,
        corpus_fingerprint=corpus.fingerprint,
    )
    inputs = TrainingInput(
        corpus=corpus,
        pipeline=pipeline.with_tokens(control=control.tokens, special=special),
        largest=wanted[-1],
        facts=metadata,
        form=chosen.form or PREPARED_FORM,
        weights=integer_weights(group_weights, corpus),
        held_out=held_out,
        executor=executor,
    )
    warm_up()
    started = time.perf_counter()
    model = chosen.trainer(inputs)
    shared_seconds = time.perf_counter() - started

    run = TrainingRun({}, {}, {}, model.curve)
    fell_short: Tokenizer | None = None
    for size in wanted:
        if size < model.smallest:
            run.refused[size] = (
                f"A vocabulary of {size:,} is too small for {chosen.name}, which needs "
                f"{model.base}. The smallest size that works is {model.smallest}."
            )
            continue
        # Once the corpus falls short of one size, every larger size gets the same tokenizer.
        if fell_short is None:
            started = time.perf_counter()
            tokenizer = control.given_to(model.at_size(size))
            seconds = shared_seconds + time.perf_counter() - started
            fell_short = tokenizer if tokenizer.vocab_size < size else None
        run.tokenizers[size], run.seconds[size] = _named(tokenizer, size), seconds
    return run


def _named(tokenizer: Tokenizer, asked: int) -> Tokenizer:
    """Name a tokenizer by its algorithm and real size, and note if that is less than was asked."""
    metadata, real = tokenizer.facts, tokenizer.vocab_size
    short = f"The corpus fills only {real:,} of the {asked:,} entries that were asked for."
    # A smaller size is cut from the largest, but to its user it is a tokenizer of its own.
    return replace(tokenizer, origin=None).with_facts(
        name=f"{metadata.algorithm}{name_suffix(metadata.normalizer, metadata.digits)}-{real}",
        requested_size=asked,
        notes=(*metadata.notes, short) if real < asked else metadata.notes,
    )


def name_suffix(normalizer: str | None, digits: int | None) -> str:
    """Word these two options as part of a tokenizer's name.

    >>> name_suffix("nfc", 3), name_suffix(None, 1), name_suffix(None, None)
    ('-nfc-3digits', '-1digit', '')
    """
    words = [normalizer, digits and f"{digits}{noun(digits, 'digit')}"]
    return "".join(f"-{word}" for word in words if word)


@cache
def warm_up() -> None:
    """Compile the kernels by running them on a tiny input.

    numba takes some seconds the first time on a machine, and then keeps its work on disk.
    """
    with stage("Compiling the trainer, once") as advance, reported_to(lambda *_: None):
        count_between_seams(pl.Series(["warm up"]), BOUNDARIES["word"])
        advance(0.4)
        learn_merges([b"a"], np.array([0, 0]), np.array([0, 2]), np.array([[1]]), limit=1)


# Checking the arguments


def require_corpus(corpus: object) -> None:
    if not isinstance(corpus, Corpus):
        raise TokenloomError(
            f"Training needs a Corpus, not a {type(corpus).__name__}. "
            "Make one with read_corpus(path) or Corpus.from_texts(strings)."
        )


def checked_sizes(asked: Iterable[int]) -> list[int]:
    """Check vocabulary sizes, and give the distinct ones, smallest first."""
    found: set[int] = set()
    for size in asked:
        if not isinstance(size, Integral) or int(size) > MAX_VOCAB_SIZE:
            raise TokenloomError(
                f"A vocabulary size is a whole number up to {MAX_VOCAB_SIZE:,}, not {size!r}."
            )
        found.add(int(size))
    if not found:
        raise TokenloomError("No vocabulary size was given. Name at least one.")
    return sorted(found)


def parse_sizes(typed: str) -> list[int]:
    """Parse a list of vocabulary sizes as a person types it.

    >>> parse_sizes("300,400,1024 4096")
    [300, 400, 1024, 4096]
    """
    words = typed.replace(",", " ").split()
    if not all(re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise TokenloomError(f'"{typed}" is not a list of sizes. Write them like 512,4096,16384.')
    for left, right in re.findall(r"\b(\d{1,3}),(?=(\d{3})\b)", typed):
        # Sizes are listed rising, and seldom below the 256 bytes: "128,256" is Llama 3's size.
        if not 256 <= int(left) < int(right):
            raise TokenloomError(
                f'"{left},{right}" could be one size or two. Write {left}{right} for one, '
                f'or "{left}, {right}" for two.'
            )
    return [int(word) for word in words]


def checked_boundaries(asked: str | None, algorithm: Algorithm, domain: Domain) -> Boundaries:
    """Check that the algorithm suits the domain, and give the boundaries to train with."""
    if not algorithm.suits(domain):
        suited = " or ".join(name for name, other in DOMAINS.items() if algorithm.suits(other))
        raise TokenloomError(
            f"The {algorithm.name} algorithm is for {suited}, but this "
            f"corpus is {domain.name}. Choose another algorithm, or read it with another ",
            Option("domain"),
            ".",
        )
    if asked is None:
        return algorithm.default_boundaries(domain)
    if not algorithm.takes_boundaries:
        raise TokenloomError(f"The {algorithm.name} algorithm takes no boundaries. Leave them out.")
    found = find_boundaries(asked)
    if found.name not in BOUNDARIES:
        # tokenizers reads expressions by rules of its own, so ask it now and not after training.
        Engine(Pipeline.of(found).write(bpe_model({"a": 0}, []))).encode("a")
    return found


def checked_normalizer(asked: str | None) -> str | None:
    """Check a normalizer's name, which may be in upper or lower case."""
    if asked is None:
        return None
    return choose(TRAINING_NORMALIZERS, str(asked).lower(), "normalizer").name


def checked_digits(asked: object) -> int | None:
    if asked is None:
        return None
    if (
        isinstance(asked, bool)
        or not isinstance(asked, Integral)
        or not 1 <= int(asked) <= MOST_DIGITS
    ):
        raise TokenloomError(
            Option("digits"), f" takes a whole number from 1 to {MOST_DIGITS}, not {asked!r}."
        )
    return int(asked)


def _require_support(
    algorithm: Algorithm, normalizer: str | None, digits: int | None, control: Control
) -> None:
    """Refuse an option that the algorithm's tokenizers could not follow."""
    for keyword, is_refused in (
        ("normalizer", normalizer and not algorithm.takes_normalizer),
        ("digits", digits and not algorithm.takes_boundaries),
        ("chat", control.template and algorithm.form),
    ):
        if is_refused:
            raise TokenloomError(
                f"The {algorithm.name} algorithm takes no ",
                Option(keyword),
                ". Leave it out, or choose another algorithm, such as bpe.",
            )


def checked_special_tokens(
    asked: Sequence[str], corpus: Corpus, control: Control
) -> tuple[str, ...]:
    """Check the special tokens, and list them after any that the corpus was read with."""
    tokens = (*corpus.preparation.special_tokens, *([asked] if isinstance(asked, str) else asked))
    taken = (*CONTROL_AND_UNKNOWN, *control.tokens)
    for token in tokens:
        if not isinstance(token, str) or not token.strip() or token in taken:
            raise TokenloomError(
                f"{token!r} cannot be added as a special token. It must hold more than whitespace, "
                f"and be none of the control tokens ({', '.join(taken)})."
            )
    corpus.check_special_tokens(tokens)
    return tuple(dict.fromkeys(tokens))


def integer_weights(asked: Mapping[str, float] | None, corpus: Corpus) -> dict[str, int]:
    """Scale the groups' weights to whole numbers, so that sums are exact in any order.

    A group that is not named has the weight 1. If none is named, the result is empty.

    >>> integer_weights({"el": 2.5}, Corpus.from_texts(["a", "α"], groups=["en", "el"]))
    {'el': 5, 'en': 2}
    """
    if not asked:
        return {}
    for group, weight in asked.items():
        if group not in corpus.groups:
            some = ", ".join(sorted(corpus.groups)[:20])
            raise TokenloomError(f'There is no group "{group}" to weight. The groups are: {some}.')
        if not 0 <= weight <= GREATEST_WEIGHT:
            raise TokenloomError(
                f'The weight of "{group}" must be from 0 to {GREATEST_WEIGHT:,}, not {weight}.'
            )
    whole = {group: round(1000 * asked.get(group, 1)) for group in sorted(corpus.groups)}
    if not (common := math.gcd(*whole.values())):
        raise TokenloomError("Every group has the weight 0, which leaves nothing to train on.")
    return {group: weight // common for group, weight in whole.items()}
