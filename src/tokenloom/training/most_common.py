"""Vocabularies of the most common words or characters. Whatever is rarer becomes unknown."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.metadata import UNKNOWN_TOKEN
from tokenloom.tokenizer.spec import Spec, bpe_model, classic_spec, split_by
from tokenloom.training.counting import pre_tokenize
from tokenloom.training.trainer import (
    CONTROL_AND_UNKNOWN,
    TrainedModel,
    TrainingInput,
    heaviest_first,
    numbered,
)

_WORD_MODEL = {"type": "WordLevel", "unk_token": UNKNOWN_TOKEN}
# A BPE without merges looks each character up, and needs no cutting first.
_CHARACTER_MODEL = bpe_model({}, [], unk_token=UNKNOWN_TOKEN)
_JOIN = {"type": "Fuse"}


def learn_words(order: TrainingInput) -> TrainedModel:
    cuts = split_by(order.cutting.boundaries.pattern)
    return _most_common(order, _WORD_MODEL, pre_tokenizer=cuts, decoder=_JOIN)


def learn_characters(order: TrainingInput) -> TrainedModel:
    return _most_common(
        order, _CHARACTER_MODEL, lambda chunks: pre_tokenize(chunks, "(?s)."), decoder=_JOIN
    )


def learn_triples(order: TrainingInput) -> TrainedModel:
    return _most_common(order, _WORD_MODEL, pre_tokenizer={"type": "WhitespaceSplit"})


def _most_common(
    order: TrainingInput,
    model: Spec,
    cut: Callable[[pl.DataFrame], pl.DataFrame] = lambda chunks: chunks,
    **steps: Any,
) -> TrainedModel:
    special = order.cutting.special_tokens
    counts = order.count()
    counted = cut(counts.chunks)
    tokens = list(numbered([*CONTROL_AND_UNKNOWN, *special, *heaviest_first(counted)]))
    occurrences = dict(pl.concat([counted, counts.special_tokens]).select("text", "count").rows())

    def at_size(size: int) -> Tokenizer:
        vocabulary = numbered(tokens[:size])
        spec = classic_spec(
            model=model | {"vocab": vocabulary},
            control=CONTROL_AND_UNKNOWN,
            special=special,
            **steps,
        )
        token_counts = _token_counts(list(vocabulary), occurrences)
        return Tokenizer.from_spec(spec, order.facts).with_facts(token_counts=token_counts)

    reserved = len(CONTROL_AND_UNKNOWN) + len(special)
    return TrainedModel(reserved + 1, f"{reserved} special tokens and one more", at_size)


def _token_counts(tokens: Sequence[str], occurrences: dict[str, int]) -> tuple[int, ...]:
    known = [occurrences.get(token, 0) for token in tokens]
    known[tokens.index(UNKNOWN_TOKEN)] += sum(occurrences.values()) - sum(known)
    return tuple(known)
