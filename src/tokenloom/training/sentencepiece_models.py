"""Unigram and BPE as sentencepiece trains them, set up to lose nothing and to span a chunk."""

import tempfile
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from tokenloom.errors import TokenloomError
from tokenloom.progress import stage
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.models.spelling import SPACE_MARK
from tokenloom.training.cutting import cut_further
from tokenloom.training.recipe import CONTROL_AND_UNKNOWN, Learned, Order, with_token_counts
from tokenloom.training.repeats import repeats
from tokenloom.training.sentencepiece_trainer import train_model

UNIGRAM_SAMPLE_BYTES = 4_000_000
"""Unigram trains anew for every size, and slowly."""
_CANDIDATES_FOR_EACH_ENTRY = 4
"""More take longer to thin out, and move the held-out tokens by a few percent either way."""
_LONGEST_PIECE = 64
_SEEDS_FILE = "candidates.tsv"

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
    "max_sentencepiece_length": _LONGEST_PIECE,
    "input_format": "tsv",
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
_TEXT = pl.col("text")
# Byte pieces are in the vocabulary already, so their spellings are cut in two.
_WITHOUT_BYTE_PIECES = _TEXT.str.replace_all("(<0x[0-9A-F]{2})>", "$1\0>")
_MARKED = _TEXT.str.replace_all(" ", SPACE_MARK, literal=True)


class _Items:
    """The chunks as the trainer must be given them, and the way back to a tokenizer."""

    def __init__(self, order: Order) -> None:
        self.order = order
        self.counts = order.count()
        chunks = self.counts.chunks.filter(pl.col("weight") > 0)
        items = cut_further(chunks.with_columns(_WITHOUT_BYTE_PIECES), _ITEMS)
        if items.is_empty():
            raise TokenloomError(
                f"{order.corpus.name} holds only characters that sentencepiece cannot learn from. "
                "Choose another algorithm."
            )
        seen = set(items["text"].str.join().item())
        unused = (chr(code) for code in count(_FIRST_PRIVATE_CHARACTER) if chr(code) not in seen)
        self.disguises = dict(zip(_DISGUISED, unused, strict=False))
        self.table = items.with_columns(_TEXT.str.replace_many(self.disguises)).sort("text")

    def train(
        self, counted: pl.DataFrame, size: int, folder: str = ".", **options: object
    ) -> Tokenizer:
        special = [token.replace(" ", SPACE_MARK) for token in self.order.cutting.special_tokens]
        options |= {"vocab_size": size} | ({"user_defined_symbols": special} if special else {})
        with stage(f"Training {self.order.facts.algorithm} at {size:,}"):
            try:
                model = self._undisguised(
                    train_model(_as_rows(counted), _OPTIONS | options, folder)
                )
            except (RuntimeError, ValueError) as error:
                raise TokenloomError(
                    f"sentencepiece cannot train this: {error}. Change the special tokens, "
                    "or choose another algorithm."
                ) from error
        return with_token_counts(Tokenizer.from_sentencepiece(model, self.order.facts), self.counts)

    def learned(self, texts: pl.Series, at_size: Callable[[int], Tokenizer]) -> Learned:
        characters = len(set(texts.str.join().item().replace(" ", SPACE_MARK)))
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
    candidates = repeats(sample.with_columns(_MARKED), _LONGEST_PIECE)

    def at_size(size: int) -> Tokenizer:
        seeds = _as_rows(candidates.head(_CANDIDATES_FOR_EACH_ENTRY * size))
        with tempfile.TemporaryDirectory(prefix="tokenloom-") as scratch:
            Path(scratch, _SEEDS_FILE).write_bytes("".join(f"{row}\n" for row in seeds).encode())
            tokenizer = items.train(
                sample, size, scratch, model_type="unigram", seed_sentencepieces_file=_SEEDS_FILE
            )
        return tokenizer.with_facts(notes=(note,)) if share < 1 else tokenizer

    return items.learned(sample["text"], at_size)


def learn_sentencepiece_bpe(order: Order) -> Learned:
    items = _Items(order)
    counted = items.table.select("text", "weight")
    largest = cache(lambda: items.train(counted, order.largest, model_type="bpe"))
    return items.learned(
        counted["text"], lambda size: largest().resize(min(size, largest().vocab_size))
    )


def _as_rows(counted: pl.DataFrame) -> list[str]:
    return counted.select(pl.concat_str(pl.all(), separator="\t")).to_series().to_list()


def _even_sample(items: pl.DataFrame) -> tuple[pl.DataFrame, float]:
    """Each `text` with a `count` in proportion to its weight, and the share that they make."""
    lengths = items["text"].str.len_bytes().to_numpy().astype(np.float64)
    weights, size = items["weight"].to_numpy(), lengths @ items["count"].to_numpy()
    share = min(1.0, UNIGRAM_SAMPLE_BYTES / size)
    taken = np.ceil(np.cumsum(weights) * (share * size / (lengths @ weights))).astype(np.int64)
    sample = items.select("text", count=np.diff(taken, prepend=0))
    return sample.filter(pl.col("count") > 0), share
