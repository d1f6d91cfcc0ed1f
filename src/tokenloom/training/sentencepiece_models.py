"""Unigram and BPE as sentencepiece trains them, set up to lose nothing and to span a chunk."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import count

import numpy as np
import polars as pl

from tokenloom.progress import stage
from tokenloom.tokenizer import Tokenizer
from tokenloom.training.counting import Counts
from tokenloom.training.cutting import cut_further
from tokenloom.training.recipe import CONTROL_AND_UNKNOWN, Learned, Order, with_token_counts
from tokenloom.training.sentencepiece_trainer import train_model

UNIGRAM_SAMPLE_BYTES = 4_000_000
"""Unigram takes several seconds for each megabyte, and trains anew for every size."""
_CANDIDATES_FOR_EACH_ENTRY = 8
"""Far fewer than its own million: that halves the time, and needs fewer tokens on held-out text."""

_PAD, _END, _MASK, _UNKNOWN = CONTROL_AND_UNKNOWN
_OPTIONS = {
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "add_dummy_prefix": False,
    "byte_fallback": True,
    "allow_whitespace_only_pieces": True,
    "character_coverage": 1.0,
    # The items are chunks already, so a piece may span the whole of one.
    "split_by_whitespace": False,
    "split_by_unicode_script": False,
    "split_by_number": False,
    "max_sentencepiece_length": 64,
    "hard_vocab_limit": False,
    # Unigram's result depends on the number of threads.
    "num_threads": 4,
    "pad_id": 0,
    "pad_piece": _PAD,
    "eos_id": 1,
    "eos_piece": _END,
    "control_symbols": [_MASK],
    "unk_id": 3,
    "unk_piece": _UNKNOWN,
    "bos_id": -1,
}
# The trainer skips items that are long or hold U+2585, and can learn nothing from a NUL.
_ITEMS = "[^\u2585\\x00]{1,256}"
# It also strips line ends and takes tabs for separators, so those go in disguised.
_DISGUISED = "\n\r\t"
_FIRST_PRIVATE_CHARACTER = 0xF0000


class _Items:
    """The chunks as the trainer must be given them, and the way back to a tokenizer."""

    def __init__(self, order: Order) -> None:
        self.order = order
        self.counts: Counts = order.count()
        items = cut_further(self.counts.chunks.filter(pl.col("weight") > 0), _ITEMS)
        seen = set(items["text"].str.join().item())
        unused = (chr(code) for code in count(_FIRST_PRIVATE_CHARACTER) if chr(code) not in seen)
        self.disguises = dict(zip(_DISGUISED, unused, strict=False))
        self.table = items.with_columns(pl.col("text").str.replace_many(self.disguises)).sort(
            "text"
        )

    def train(self, sentences: Sequence[str], size: int, **options: object) -> Tokenizer:
        # The trainer writes a space as U+2581, in special tokens too.
        special = [token.replace(" ", "\u2581") for token in self.order.cutting.special_tokens]
        options |= {"vocab_size": size} | ({"user_defined_symbols": special} if special else {})
        with stage(f"Training {self.order.facts.algorithm} at {size:,}"):
            model = self._undisguised(train_model(sentences, _OPTIONS | options))
        return with_token_counts(Tokenizer.from_sentencepiece(model, self.order.facts), self.counts)

    def learned(self, texts: pl.Series, at_size: Callable[[int], Tokenizer]) -> Learned:
        characters = len(set(texts.str.join().item().replace(" ", "\u2581")))
        special = len(CONTROL_AND_UNKNOWN) + len(self.order.cutting.special_tokens)
        reason = f"{special} special tokens, 256 bytes and {characters:,} characters"
        return Learned(special + 256 + characters, reason, at_size)

    def _undisguised(self, serialised: bytes) -> bytes:
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        model = ModelProto.FromString(serialised)
        back = {ord(disguise): character for character, disguise in self.disguises.items()}
        for piece in model.pieces:
            piece.piece = piece.piece.translate(back)
        return bytes(model.SerializeToString())


def learn_unigram(order: Order) -> Learned:
    items = _Items(order)
    sample, share = _even_sample(items.table)
    note = f"Trained on an even sample of {share:.1%} of the text, because Unigram is slow."

    def at_size(size: int) -> Tokenizer:
        seeds = min(_CANDIDATES_FOR_EACH_ENTRY * size, 1_000_000)
        tokenizer = items.train(
            sample.to_list(), size, model_type="unigram", seed_sentencepiece_size=seeds
        )
        return tokenizer.with_facts(notes=(note,)) if share < 1 else tokenizer

    return items.learned(sample, at_size)


def learn_sentencepiece_bpe(order: Order) -> Learned:
    items = _Items(order)
    rows = items.table.select(pl.format("{}\t{}", "text", "weight")).to_series().to_list()
    largest = cache(lambda: items.train(rows, order.largest, model_type="bpe", input_format="tsv"))
    return items.learned(
        items.table["text"], lambda size: largest().resize(min(size, largest().vocab_size))
    )


def _even_sample(items: pl.DataFrame) -> tuple[pl.Series, float]:
    """Items repeated in proportion to their weight, in a fixed order, and the share they make."""
    lengths = items["text"].str.len_bytes().to_numpy().astype(np.float64)
    weights, size = items["weight"].to_numpy(), lengths @ items["count"].to_numpy()
    share = min(1.0, UNIGRAM_SAMPLE_BYTES / size)
    taken = np.ceil(np.cumsum(weights) * (share * size / (lengths @ weights))).astype(np.int64)
    rows = np.repeat(np.arange(len(items)), np.diff(taken, prepend=0))
    # The legacy generator is the one whose output NumPy promises never to change.
    return items["text"].gather(np.random.RandomState(0).permutation(rows)), share
