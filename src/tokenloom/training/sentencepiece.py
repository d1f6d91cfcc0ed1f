"""Unigram and BPE, as the sentencepiece library trains them.

The library is given counted chunks in place of sentences. It is set up to lose no text, and to
let a piece span a whole chunk. It runs in a child process, since its native code can crash.
"""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from tokenloom.atomic import AnyPath, temporary_folder
from tokenloom.errors import TokenloomError
from tokenloom.processes import run_in_new_child
from tokenloom.progress import stage
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.config import role_token
from tokenloom.tokenizer.edit import NewTokens
from tokenloom.tokenizer.spec import SPACE_MARK
from tokenloom.training.counting import add_up, pre_tokenize
from tokenloom.training.trainer import (
    CONTROL_AND_UNKNOWN,
    LEAST_COUNT,
    TrainedModel,
    TrainingInput,
    with_token_counts,
)

UNIGRAM_SAMPLE_BYTES = 4_000_000
"""The most text that Unigram sees, since it trains anew for every size, and slowly."""
_SEEDS_PER_ENTRY = 4
"""The size of Unigram's seed vocabulary, as a multiple of the target size.

The seeds are the recurring substrings that cover the most text. More of them take longer to prune,
and move the held-out tokens by a few percent either way.
"""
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
    "unk_id": 3,
    "unk_piece": _UNKNOWN,
    "bos_id": -1,
}
# The trainer skips items that are long or hold U+2585, and can learn nothing from a NUL.
_ITEM_PATTERN = "[^\u2585\\x00]{1,256}"
# It also strips line ends and takes tabs for separators, so those go in disguised.
_DISGUISED = "\n\r\t"
_FIRST_PRIVATE_CHARACTER = 0xF0000

_TEXT = pl.col("text")
_COUNT = pl.col("count")
_LENGTH = _TEXT.str.len_chars()
# Byte pieces are in the vocabulary already, so a literal "<0x41>" in the text is cut in two.
_WITHOUT_BYTE_PIECES = _TEXT.str.replace_all("(<0x[0-9A-F]{2})>", "$1\0>")
_WITH_SPACE_MARKS = _TEXT.str.replace_all(" ", SPACE_MARK, literal=True)


def learn_unigram(inputs: TrainingInput) -> TrainedModel:
    """Train a Unigram model anew for each size, on an even sample of the corpus if it is large."""
    items = _TrainerItems(inputs)
    sample, share = _even_sample(items.table)
    note = f"Trained on an even sample of {share:.1%} of the text, because Unigram is slow."
    candidates = frequent_substrings(sample.with_columns(_WITH_SPACE_MARKS), _LONGEST_PIECE)

    def at_size(size: int) -> Tokenizer:
        seeds = _as_rows(candidates.head(_SEEDS_PER_ENTRY * size))
        with temporary_folder() as scratch:
            (scratch / _SEEDS_FILE).write_bytes("".join(f"{row}\n" for row in seeds).encode())
            tokenizer = items.train(
                sample.select("text", "count"),
                size,
                scratch,
                model_type="unigram",
                seed_sentencepieces_file=_SEEDS_FILE,
            )
        return tokenizer.with_facts(notes=(note,)) if share < 1 else tokenizer

    return items.trained_model(sample["text"], at_size)


def learn_sentencepiece_bpe(inputs: TrainingInput) -> TrainedModel:
    """Train SentencePiece's BPE once at the largest size, and resize it for the others.

    The library has no least count for a merge, so those of rare text are removed afterwards.
    """
    items = _TrainerItems(inputs)
    counted = items.table.select("text", "weight")

    @cache
    def largest() -> Tokenizer:
        size = inputs.largest
        while True:
            trained = items.train(counted, size, model_type="bpe")
            rare = items.rare_pieces(trained)
            if rare and not inputs.weights:
                # Merges come by falling count, so none of the later ones recurs either.
                later = list(trained.tokens)[min(rare) :]
                return items.without(trained, {one.id for one in later if one.kind == "learned"})
            # A weight can put rare merges early. Others must then take their places.
            if trained.vocab_size - len(rare) >= inputs.largest or trained.vocab_size < size:
                return items.without(trained, rare) if rare else trained
            size *= 2

    return items.trained_model(
        counted["text"], lambda size: largest().resize(min(size, largest().vocab_size))
    )


class _TrainerItems:
    """A corpus's chunks as items that sentencepiece's trainer accepts, and training on them.

    Line ends and tabs are disguised as unused private characters, and restored in the model.
    """

    def __init__(self, inputs: TrainingInput) -> None:
        self.inputs = inputs
        self.counts = inputs.count()
        chunks = self.counts.chunks.filter(pl.col("weight") > 0)
        items = pre_tokenize(chunks.with_columns(_WITHOUT_BYTE_PIECES), _ITEM_PATTERN)
        if items.is_empty():
            raise TokenloomError(
                "holds only characters that sentencepiece cannot learn from. "
                "Choose another algorithm.",
                place=inputs.corpus.name,
            )
        seen = set(items["text"].str.join().item())
        unused = (chr(code) for code in count(_FIRST_PRIVATE_CHARACTER) if chr(code) not in seen)
        self.disguises = dict(zip(_DISGUISED, unused, strict=False))
        self.table = items.with_columns(_TEXT.str.replace_many(self.disguises)).sort("text")

    def train(
        self, counted: pl.DataFrame, size: int, folder: AnyPath = ".", **options: object
    ) -> Tokenizer:
        """Train one size on a table of items and their frequencies, working in `folder`."""
        special = [token.replace(" ", SPACE_MARK) for token in self.inputs.pipeline.special_tokens]
        options |= {"vocab_size": size} | ({"user_defined_symbols": special} if special else {})
        control = self.inputs.pipeline.control_tokens
        options["control_symbols"] = [_MASK, *control]
        if start := role_token("start", control, {}):
            options["bos_piece"] = start
        with stage(f"Training {self.inputs.facts.algorithm} at {size:,}"):
            try:
                model = self._undisguised(
                    train_model(_as_rows(counted), _OPTIONS | options, folder)
                )
            except (RuntimeError, ValueError) as error:
                raise TokenloomError(
                    f"sentencepiece cannot train this: {error}. Change the special tokens, "
                    "or choose another algorithm."
                ) from error
        tokenizer = Tokenizer.from_sentencepiece(model, self.inputs.facts)
        if control:
            # This marks them as ours, which `encode` finds in a text.
            backend = tokenizer.backend.with_new_tokens(NewTokens(control=control))
            tokenizer = Tokenizer(backend, self.inputs.facts)
        return with_token_counts(tokenizer, self.counts)

    def rare_pieces(self, tokenizer: Tokenizer) -> set[int]:
        """Find the ids of the learned pieces whose text does not recur."""
        uses, disguise = tokenizer.facts.token_counts or (), str.maketrans(self.disguises)
        little_used = {
            token.stored.translate(disguise): token.id
            for token in tokenizer.tokens
            if token.kind == "learned" and uses[token.id] < LEAST_COUNT
        }
        if not little_used:
            return set()
        matches = _WITH_SPACE_MARKS.str.extract_many(list(little_used), overlapping=True)
        found = self.table.lazy().select(matches, _COUNT).explode("text", empty_as_null=False)
        recurring = set(add_up(found, "text").filter(_COUNT >= LEAST_COUNT)["text"])
        return {id for text, id in little_used.items() if text not in recurring}

    def without(self, tokenizer: Tokenizer, ids: set[int]) -> Tokenizer:
        kept = [id for id in range(tokenizer.vocab_size) if id not in ids]
        smaller = Tokenizer(tokenizer.backend.with_only(kept), self.inputs.facts)
        return with_token_counts(smaller, self.counts)

    def trained_model(self, texts: pl.Series, at_size: Callable[[int], Tokenizer]) -> TrainedModel:
        """Make the trainer's result, whose smallest size holds every character of `texts`."""
        characters = len(set(texts.str.join().item().replace(" ", SPACE_MARK)))
        special = len(CONTROL_AND_UNKNOWN) + len(self.inputs.pipeline.added_tokens)
        reason = f"{special} special tokens, 256 bytes and {characters:,} characters"
        return TrainedModel(special + 256 + characters, reason, at_size)

    def _undisguised(self, serialised: bytes) -> bytes:
        """Put the real line ends and tabs back into a model's pieces."""
        # Imported here, so that other algorithms do not wait for protobuf.
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

        model = ModelProto.FromString(serialised)
        back = {ord(disguise): character for character, disguise in self.disguises.items()}
        for piece in model.pieces:
            piece.piece = piece.piece.translate(back)
        return bytes(model.SerializeToString())


def _as_rows(counted: pl.DataFrame) -> list[str]:
    """Write each row of a table as one tab-separated line."""
    return counted.select(pl.concat_str(pl.all(), separator="\t")).to_series().to_list()


# Unigram's sample and seed vocabulary


def _even_sample(items: pl.DataFrame) -> tuple[pl.DataFrame, float]:
    """Sample about `UNIGRAM_SAMPLE_BYTES` of text, or all of it if there is less.

    Returns:
        A table of each `text` with a `count` in proportion to its weight and its real
        `occurrences`, and the share of the whole text that the sample makes.
    """
    lengths = items["text"].str.len_bytes().to_numpy().astype(np.float64)
    weights, size = items["weight"].to_numpy(), lengths @ items["count"].to_numpy()
    share = min(1.0, UNIGRAM_SAMPLE_BYTES / size)
    taken = np.ceil(np.cumsum(weights) * (share * size / (lengths @ weights))).astype(np.int64)
    sample = items.select("text", count=np.diff(taken, prepend=0), occurrences="count")
    return sample.filter(pl.col("count") > 0), share


def frequent_substrings(counted: pl.DataFrame, longest: int) -> pl.DataFrame:
    """Find the recurring substrings of counted texts, up to `longest` characters long.

    A substring that only ever occurs inside the same longer one is left out. If there is a
    column of `occurrences`, it must recur by those too, since a `count` may be weighted.

    Returns:
        A table of each substring's `text` and the characters that it `covers` in all, most first.

    >>> counted = pl.DataFrame({"text": ["weaving", "dyeing"], "count": [2, 1]})
    >>> frequent_substrings(counted, 64).rows()
    [('weaving', 14), ('ing', 9)]
    """
    counts = counted.drop("text").columns
    tails = (
        counted.with_columns(start=pl.int_ranges(_LENGTH.cast(pl.Int64) - 1))
        .explode("start", empty_as_null=False)
        .group_by(_TEXT.str.slice("start", longest))
        .agg(pl.sum(*counts))
    )
    found = [tails]
    for length in range(2, longest + 1):
        head = _TEXT.str.head(length)
        tails = tails.filter(length <= _LENGTH).filter(head.is_duplicated())
        found.append(tails.group_by(head).agg(pl.sum(*counts)))
    recurs = pl.min_horizontal(counts) >= LEAST_COUNT
    recurring = pl.concat(found).filter(recurs).group_by("text").max()
    parts = [recurring.select(part, _COUNT) for part in (_TEXT.str.head(-1), _TEXT.str.tail(-1))]
    return (
        recurring.join(pl.concat(parts), on=["text", "count"], how="anti")
        .select(_TEXT, covers=_COUNT * _LENGTH)
        .sort("covers", "text", descending=True)
    )


# Running the library's trainer


def train_model(
    sentences: Sequence[str] | None, options: Mapping[str, object], folder: AnyPath = "."
) -> bytes:
    """Run sentencepiece's trainer in a child process, and give the serialized model.

    sentencepiece's own errors come through as they are.

    Args:
        sentences: The training text. With `None`, the option `input` names the files to read.
        options: The trainer's keywords.
        folder: The working directory. sentencepiece opens only names in UTF-8, so files can be
            named from here whatever the folder is called.
    """
    return run_in_new_child(_train, sentences, options, folder)


def _train(
    sentences: Sequence[str] | None, options: Mapping[str, object], folder: AnyPath
) -> bytes:
    import sentencepiece  # Only the child process needs the trainer.

    os.chdir(folder)
    model = io.BytesIO()
    arguments: dict[str, Any] = {"minloglevel": 2, **options, "model_writer": model}
    if sentences is not None:
        arguments["sentence_iterator"] = iter(sentences)
    sentencepiece.SentencePieceTrainer.train(**arguments)
    return model.getvalue()
