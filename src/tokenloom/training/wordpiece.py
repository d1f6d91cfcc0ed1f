"""WordPiece: tokens learned by merging, then matched longest first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.data import UNKNOWN_TOKEN
from tokenloom.tokenizer.pipeline import replacing, split_by
from tokenloom.training.bpe import learn_merges
from tokenloom.training.counting import pre_tokenize
from tokenloom.training.trainer import (
    CONTROL_AND_UNKNOWN,
    LEAST_COUNT,
    TrainedModel,
    TrainingInput,
    numbered,
    with_token_counts,
)

_CONTINUES = "##"
_LONGEST_CHUNK = 100
# WordPiece would read a typed "##" as its prefix and drop it, and gives up on longer chunks.
_SAFE_CHUNKS = rf"#|[^#]{{1,{_LONGEST_CHUNK}}}"
_DECODER = {
    "type": "Sequence",
    "decoders": [
        replacing({"Regex": f"^{_CONTINUES}"}, ""),
        {"type": "Fuse"},
    ],
}


class Merge(NamedTuple):
    """The stored text of a merge's two parts, and of the token that they make."""

    left: str
    right: str
    token: str


def learn_wordpiece(inputs: TrainingInput) -> TrainedModel:
    """Train a WordPiece vocabulary: every character in both positions, then the merged tokens."""
    special = inputs.pipeline.added_texts
    counts = inputs.count()
    chunks = pre_tokenize(counts.chunks.filter(pl.col("weight") > 0), _SAFE_CHUNKS)
    characters = sorted(set(chunks["text"].str.join().item()))
    base = [*CONTROL_AND_UNKNOWN, *special, *prefixed_alphabet(characters, _CONTINUES)]
    merges = learn_prefixed_merges(
        chunks,
        characters,
        prefix=_CONTINUES,
        limit=inputs.largest - len(base),
        reserved=[*CONTROL_AND_UNKNOWN, *special],
    )
    tokens = [*base, *(merge.token for merge in merges)]
    pipeline = inputs.pipeline.then(split_by(_SAFE_CHUNKS)).with_tokens(control=CONTROL_AND_UNKNOWN)

    def at_size(size: int) -> Tokenizer:
        model = {
            "type": "WordPiece",
            "unk_token": UNKNOWN_TOKEN,
            "continuing_subword_prefix": _CONTINUES,
            "max_input_chars_per_word": _LONGEST_CHUNK,
            "vocab": numbered(tokens[:size]),
        }
        spec = pipeline.write(model, decoder=_DECODER)
        return with_token_counts(Tokenizer.from_spec(spec, inputs.facts), counts)

    reason = f"the special tokens, and {len(characters):,} characters with and without {_CONTINUES}"
    return TrainedModel(len(base), reason, at_size)


def learn_prefixed_merges(
    chunks: pl.DataFrame,
    characters: Sequence[str],
    *,
    prefix: str,
    limit: int,
    least: int = LEAST_COUNT,
    reserved: Sequence[str] = (),
) -> list[Merge]:
    """Learn merges for a vocabulary in which a token that continues a chunk has a prefix.

    Args:
        chunks: A table of each chunk's `text`, `weight` and `count`.
        characters: Sorted characters, including all that occur in the chunks.
        prefix: The mark on a token that continues a chunk.
        limit: The most merges to learn.
        least: How often a pair must occur to be merged.
        reserved: Strings that no merge may make.

    >>> chunks = pl.DataFrame({"text": ["abb"], "weight": [2], "count": [2]})
    >>> [merge.token for merge in learn_prefixed_merges(chunks, "ab", prefix="##", limit=2)]
    ['ab', 'abb']
    """
    code_points = np.frombuffer(chunks["text"].str.join().item().encode("utf-32-le"), np.uint32)
    symbols = np.searchsorted([ord(character) for character in characters], code_points)
    offsets = np.append(0, np.cumsum(chunks["text"].str.len_chars().to_numpy(), dtype=np.int64))
    symbols += len(characters)
    symbols[offsets[:-1]] -= len(characters)

    result = learn_merges(
        [character.encode() for character in characters] * 2,
        symbols,
        offsets,
        chunks.select("weight").to_numpy(),
        limit=max(0, limit),
        counts=chunks["count"].to_numpy(),
        least=least,
        reserved=[token.encode() for token in reserved],
    )
    tokens = prefixed_alphabet(characters, prefix)
    merges = []
    for left, right in result.pairs.tolist():
        tokens.append(tokens[left] + tokens[right].removeprefix(prefix))
        merges.append(Merge(tokens[left], tokens[right], tokens[-1]))
    return merges


def prefixed_alphabet(characters: Sequence[str], prefix: str) -> list[str]:
    """List each character without the continuing prefix, and then each with it.

    So every character may both start and continue a chunk, wherever it happened to be seen.
    """
    return [*characters, *(prefix + character for character in characters)]
