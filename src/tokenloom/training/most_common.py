"""Vocabularies of the most common words or characters. Whatever is rarer becomes unknown."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.data import UNKNOWN_TOKEN
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import Spec, Step, bpe_model
from tokenloom.training.counting import pre_tokenize
from tokenloom.training.trainer import (
    CONTROL_AND_UNKNOWN,
    TrainedModel,
    TrainingInput,
    heaviest_first,
    numbered,
    recurring,
)

_WORD_MODEL = {"type": "WordLevel", "unk_token": UNKNOWN_TOKEN}
# A BPE without merges looks each character up, and needs no cutting first.
_CHARACTER_MODEL = bpe_model({}, [], unk_token=UNKNOWN_TOKEN)
_JOIN = {"type": "Fuse"}
_NO_CONSTANT = r"[a-z$].*|."
"""Operations and cells are the language's own words, which give nothing away."""


def learn_words(inputs: TrainingInput) -> TrainedModel:
    """Keep the most common chunks."""
    return _most_common(inputs, inputs.pipeline, _WORD_MODEL, decoder=_JOIN)


def learn_characters(inputs: TrainingInput) -> TrainedModel:
    """Keep the most common characters."""
    uncut = replace(inputs.pipeline, pre_tokenizers=())
    return _most_common(inputs, uncut, _CHARACTER_MODEL, decoder=_JOIN, by_character=True)


def learn_triples(inputs: TrainingInput) -> TrainedModel:
    """Keep the most common words. With no decoder, decoding puts spaces between them."""
    return _most_common(inputs, inputs.pipeline, _WORD_MODEL, decoder=None, exempt=_NO_CONSTANT)


def _most_common(
    inputs: TrainingInput,
    pipeline: Pipeline,
    model: Spec,
    *,
    decoder: Step | None,
    by_character: bool = False,
    exempt: str = "(?s).",
) -> TrainedModel:
    """Fill `model`'s vocabulary with the most common chunks, or with their characters.

    A chunk must recur, unless it matches the expression `exempt`.
    """
    special = pipeline.added_texts
    pipeline = pipeline.with_tokens(control=CONTROL_AND_UNKNOWN)
    counts = inputs.count()
    counted = pre_tokenize(counts.chunks, "(?s).") if by_character else counts.chunks
    tokens = list(
        numbered([*CONTROL_AND_UNKNOWN, *special, *heaviest_first(recurring(counted, exempt))])
    )
    occurrences = dict(pl.concat([counted, counts.special_tokens]).select("text", "count").rows())

    def at_size(size: int) -> Tokenizer:
        vocabulary = numbered(tokens[:size])
        spec = pipeline.write(model | {"vocab": vocabulary}, decoder=decoder)
        token_counts = _token_counts(list(vocabulary), occurrences, pipeline.control_tokens)
        return Tokenizer.from_spec(spec, inputs.facts).with_facts(token_counts=token_counts)

    reserved = len(CONTROL_AND_UNKNOWN) + len(special)
    return TrainedModel(reserved + 1, f"{reserved} special tokens and one more", at_size)


def _token_counts(
    tokens: Sequence[str], occurrences: dict[str, int], control: Sequence[str]
) -> tuple[int, ...]:
    """Count each token. Any other text, and a control token's spelling, counts as unknown."""
    known = [0 if token in control else occurrences.get(token, 0) for token in tokens]
    known[tokens.index(UNKNOWN_TOKEN)] += sum(occurrences.values()) - sum(known)
    return tuple(known)
