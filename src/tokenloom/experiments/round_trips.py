"""Which documents come back exactly. Decoding is slow, so it is spared where it can be."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.experiments.token_table import TokenTable
from tokenloom.experiments.unmerging import Integers
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.encoded import Encoded
from tokenloom.tokenizer.specs import steps_of

UNPROVEN = -1


def round_trips(
    tokenizer: Tokenizer,
    table: TokenTable,
    texts: pl.Series,
    encoded: Encoded,
    exact_lengths: Integers,
) -> NDArray[np.bool_]:
    """Whether each text decodes to itself. Give the sizes of one training from the smallest up.

    They share their alphabet and decoder, and a larger one loses nothing that a smaller one keeps.
    So `exact_lengths` keeps how many bytes a text's tokens spelled when it came back, and the text
    is decoded again only if that changes.
    """
    spelled = np.diff(np.append(0, table.length.take(encoded.ids).cumsum())[encoded.offsets])
    if _copies_bytes(tokenizer):
        exact_lengths[:] = texts.str.len_bytes()
    if (doubtful := np.flatnonzero(spelled != exact_lengths)).size:
        decoded = tokenizer.decode_batch(Encoded([encoded[row] for row in doubtful.tolist()]))
        came_back = pl.Series(map(tokenizer.restore, decoded)) == texts[doubtful]
        exact_lengths[doubtful] = np.where(came_back, spelled[doubtful], UNPROVEN)
    exact: NDArray[np.bool_] = exact_lengths != UNPROVEN
    return exact


def _copies_bytes(tokenizer: Tokenizer) -> bool:
    """Whether its tokens are stretches of the input that decoding just joins.

    Such a tokenizer can drop bytes, but never adds or changes any. So where the lengths of its
    tokens add up to that of the text, the text comes back exactly.
    """
    if not tokenizer.is_byte_level_bpe or tokenizer.facts.form:
        return False
    spec = tokenizer.spec
    cutting = list(steps_of(spec.get("pre_tokenizer")))
    return (
        not any(steps_of(spec.get("normalizer")))
        and {step["type"] for step in cutting} - {"Split"} == {"ByteLevel"}
        and not any(step.get("add_prefix_space") for step in cutting)
        and [step["type"] for step in steps_of(spec.get("decoder"))] == ["ByteLevel"]
        and tokenizer.unknown_id is None
        and all(token["content"].isascii() for token in spec["added_tokens"])
    )
