"""WordPiece: tokens learned by merging, then matched longest first."""

import polars as pl

from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.facts import UNKNOWN_TOKEN
from tokenloom.tokenizer.specs import classic_spec, split_by
from tokenloom.training.cutting import cut_further
from tokenloom.training.prefixed import learn_prefixed_merges, prefixed_alphabet
from tokenloom.training.recipe import (
    CONTROL_AND_UNKNOWN,
    Learned,
    Order,
    numbered,
    with_token_counts,
)

_PREFIX = "##"
_LONGEST_CHUNK = 100
# WordPiece would read a typed "##" as its prefix and drop it, and gives up on longer chunks.
_SAFE_CHUNKS = rf"#|[^#]{{1,{_LONGEST_CHUNK}}}"
_DECODER = {
    "type": "Sequence",
    "decoders": [
        {"type": "Replace", "pattern": {"Regex": f"^{_PREFIX}"}, "content": ""},
        {"type": "Fuse"},
    ],
}


def learn_wordpiece(order: Order) -> Learned:
    special = order.cutting.special_tokens
    counts = order.count()
    chunks = cut_further(counts.chunks.filter(pl.col("weight") > 0), _SAFE_CHUNKS)
    characters = sorted(set(chunks["text"].str.join().item()))
    base = [*CONTROL_AND_UNKNOWN, *special, *prefixed_alphabet(characters, _PREFIX)]
    merges = learn_prefixed_merges(
        chunks,
        characters,
        prefix=_PREFIX,
        limit=order.largest - len(base),
        reserved=CONTROL_AND_UNKNOWN,
    )
    tokens = [*base, *(merge.token for merge in merges)]
    cuts = [split_by(order.cutting.boundaries.pattern), split_by(_SAFE_CHUNKS)]

    def at_size(size: int) -> Tokenizer:
        model = {
            "type": "WordPiece",
            "unk_token": UNKNOWN_TOKEN,
            "continuing_subword_prefix": _PREFIX,
            "max_input_chars_per_word": _LONGEST_CHUNK,
            "vocab": numbered(tokens[:size]),
        }
        spec = classic_spec(
            model=model,
            control=CONTROL_AND_UNKNOWN,
            special=special,
            pre_tokenizer={"type": "Sequence", "pretokenizers": cuts},
            decoder=_DECODER,
        )
        return with_token_counts(Tokenizer.from_spec(spec, order.facts), counts)

    reason = f"the special tokens, and {len(characters):,} characters with and without {_PREFIX}"
    return Learned(len(base), reason, at_size)
