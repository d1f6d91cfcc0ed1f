"""Byte-level BPE. One run serves every size, since a smaller one is a prefix of its merges."""

import numpy as np

from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.byte_alphabet import to_stored
from tokenloom.tokenizer.facts import CONTROL_TOKENS
from tokenloom.tokenizer.specs import byte_level_bpe
from tokenloom.training.counting import COUNT, HELD_OUT
from tokenloom.training.merging import learn_merges
from tokenloom.training.packing import pack
from tokenloom.training.recipe import Learned, Order

_BYTES = [bytes([byte]) for byte in range(256)]


def learn_bpe(order: Order) -> Learned:
    special = order.cutting.special_tokens
    _refuse_byte_spellings(special)
    first_byte = len(CONTROL_TOKENS) + len(special)
    smallest = first_byte + len(_BYTES)

    counts = order.count(order.held_out)
    data, offsets = pack(counts.chunks["text"])
    tallies = counts.tallies
    merges = learn_merges(
        _BYTES,
        data,
        offsets,
        tallies,
        limit=max(0, order.largest - smallest),
        reserved=[token.encode() for token in CONTROL_TOKENS],
    )

    pairs = merges.pairs + first_byte
    special_counts = dict(counts.special_tokens.select("text", "count").rows())
    made = np.concatenate(
        [
            [special_counts.get(token, 0) for token in (*CONTROL_TOKENS, *special)],
            np.bincount(data, np.repeat(tallies[:, COUNT], np.diff(offsets)), len(_BYTES)),
            merges.applied[:, COUNT],
        ]
    )
    # A list for each pair would cost a pass of the garbage collector.
    pair_by_pair = zip(*pairs.T.tolist(), strict=True)
    spec = byte_level_bpe(CONTROL_TOKENS, special, pair_by_pair, order.cutting.boundaries.pattern)
    largest = Tokenizer.from_spec(spec, order.facts)

    curve = None
    if order.held_out is not None:
        unmerged = tallies[:, HELD_OUT] @ np.diff(offsets) + sum(counts.special_tokens["held_out"])
        saved = np.cumsum([0, *merges.applied[:, HELD_OUT].tolist()])
        curve = np.column_stack([smallest + np.arange(len(saved)), unmerged - saved])

    def at_size(size: int) -> Tokenizer:
        size = min(size, len(made))
        # A token occurs as often as it was made, less the times that it became part of another.
        absorbed = np.bincount(
            pairs[: size - smallest].ravel(), made[smallest:size].repeat(2), size
        )
        token_counts = (made[:size] - absorbed).astype(np.int64)
        return largest.resize(size).with_facts(token_counts=tuple(token_counts.tolist()))

    return Learned(smallest, f"256 bytes and {first_byte} special tokens", at_size, curve)


def _refuse_byte_spellings(special_tokens: tuple[str, ...]) -> None:
    """A byte-level file would take such a token for the stored form of other bytes."""
    alphabet = set(to_stored(b"".join(_BYTES)))
    for token in special_tokens:
        if token in alphabet or any(not one.isascii() for one in alphabet.intersection(token)):
            raise TokenloomError(
                f'"{token}" cannot be a special token of a byte-level vocabulary, which stores '
                "bytes with such characters. Spell it with two or more ASCII characters."
            )
