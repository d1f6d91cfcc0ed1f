"""Undertale's scheme: every mnemonic and register is a whole token, and BPE splits the numbers.

Words live in the BPE's own vocabulary, where they match only whole, and every printable ASCII
character is there too, so that no ASCII text is unknown or lost. Undertale calls the numbers
immediates.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import polars as pl

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.boundaries import BETWEEN_WHITESPACE, Boundaries, Seams
from tokenloom.tokenizer.data import Metadata
from tokenloom.tokenizer.formats.undertale import FIRST_TOKENS, METADATA
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import bpe_model
from tokenloom.training.counting import count_between_seams, pre_tokenize
from tokenloom.training.trainer import (
    LEAST_COUNT,
    TrainedModel,
    TrainingInput,
    heaviest_first,
    numbered,
    recurring,
    with_token_counts,
)
from tokenloom.training.wordpiece import learn_prefixed_merges, prefixed_alphabet

*_CONTROL_TOKENS, _NEXT_TOKEN = FIRST_TOKENS
_PREFIX = "__"
_PRINTABLE = "".join(map(chr, range(0x21, 0x7F)))
_INTEGER = r"^[-+]?\d+(_\d+)*$"
"""What Python's `int` accepts, which is how Undertale tells an immediate."""
_AS_PYTHON_SPLITS = Boundaries("words", r"[^\s\x1c-\x1f]+", "", Seams.SPACES)


def learn_undertale(inputs: TrainingInput) -> TrainedModel:
    """Train Undertale's scheme on a corpus. The vocabulary size includes the words."""
    counts = inputs.count()
    words, immediates = _words_and_immediates(counts.chunks.filter(pl.col("weight") > 0))
    smallest, build = _learn(
        heaviest_first(recurring(words)), immediates, inputs.pipeline, inputs.facts, inputs.largest
    )
    reason = (
        "the special tokens, the ASCII characters, and every recurring word that is not a number"
    )
    # Words are encoded one by one anyway, and a few long texts are far quicker than many short.
    alike = counts.chunks.group_by("count").agg(pl.col("text").str.join(" "))
    joined = replace(counts, chunks=alike)
    return TrainedModel(smallest, reason, lambda size: with_token_counts(build(size), joined))


def count_words(texts: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Count the words and the immediates of texts as they stand, in order of first appearance.

    >>> words, immediates = count_words(pl.Series(["add rax 1 [NEXT] add rax -1"]))
    >>> words.rows(), immediates.rows()
    ([('add', 2), ('rax', 2), ('[NEXT]', 1)], [('1', 1), ('-1', 1)])
    """
    stretches = count_between_seams(texts, _AS_PYTHON_SPLITS)
    return _words_and_immediates(pre_tokenize(stretches, _AS_PYTHON_SPLITS.pattern, in_order=True))


def train_from_counts(
    words: Collection[str], immediates: pl.DataFrame, *, vocabulary_size: int
) -> Tokenizer:
    """Train Undertale's scheme from words and immediates that were counted earlier.

    As in Undertale, even what occurs only once is learned.

    Args:
        words: The words that become whole tokens.
        immediates: A table of each number's `text` and `count`.
        vocabulary_size: The size without the words, which come on top of it, as in Undertale.
    """
    counted = immediates.with_columns(weight="count")
    base = _base_tokens(_characters(counted), ())
    size = max(vocabulary_size, len(base)) + len(set(words) - set(base))
    _, build = _learn(
        sorted(words), counted, Pipeline.of(BETWEEN_WHITESPACE), METADATA, size, least=1
    )
    return build(size)


def _words_and_immediates(counted: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_immediate = counted["text"].str.contains(_INTEGER)
    return counted.filter(~is_immediate), counted.filter(is_immediate)


def _characters(immediates: pl.DataFrame) -> list[str]:
    """List the alphabet: printable ASCII, and any other character that an immediate has."""
    return sorted(set(_PRINTABLE + immediates["text"].str.join().item()))


def _base_tokens(characters: Sequence[str], special: Sequence[str]) -> list[str]:
    return [*FIRST_TOKENS, *special, *prefixed_alphabet(characters, _PREFIX)]


def _learn(
    words: Sequence[str],
    immediates: pl.DataFrame,
    pipeline: Pipeline,
    metadata: Metadata,
    largest: int,
    least: int = LEAST_COUNT,
) -> tuple[int, Callable[[int], Tokenizer]]:
    """Learn the merges. Give the smallest size, and a function that builds any up to `largest`."""
    characters = _characters(immediates)
    fixed = list(numbered([*_base_tokens(characters, pipeline.added_texts), *words]))
    if taken := set(pipeline.control_tokens).intersection(FIRST_TOKENS):
        raise TokenloomError(f"Undertale's scheme has {min(taken)} already. Leave it out.")
    pipeline = pipeline.with_tokens(control=_CONTROL_TOKENS, special=[_NEXT_TOKEN])
    merges = learn_prefixed_merges(
        immediates, characters, prefix=_PREFIX, limit=largest - len(fixed), least=least
    )

    def build(size: int) -> Tokenizer:
        kept = merges[: size - len(fixed)]
        model = bpe_model(
            numbered([*fixed, *(merge.token for merge in kept)]),
            [(merge.left, merge.right) for merge in kept],
            unk_token="[UNK]",
            continuing_subword_prefix=_PREFIX,
            ignore_merges=True,
        )
        decoder = {"type": "WordPiece", "prefix": _PREFIX, "cleanup": False}
        return Tokenizer.from_spec(pipeline.write(model, decoder=decoder), metadata)

    return len(fixed), build
