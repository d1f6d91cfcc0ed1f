"""What `extend` and `prune` know of any model's tokenizer: its kind, and a corpus as it sees it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.backends.huggingface import Engine
from tokenloom.tokenizer.boundaries import find_boundaries
from tokenloom.tokenizer.ids import Encoded
from tokenloom.tokenizer.merges import Integers, Ragged
from tokenloom.tokenizer.pipeline import BYTE_LEVEL, Pipeline
from tokenloom.tokenizer.spec import ALPHABET, Spec, StoredForm, bpe_model
from tokenloom.training.counting import RunningTotal, add_up, count_chunks, cut_again, unpack

Kind = Literal["BPE", "Unigram", "WordPiece"]

_WORDS = r" ?[\p{L}\p{M}]+| ?\p{N}| ?[^\s\p{L}\p{M}\p{N}]+|\s+?(?= \S)|\s+"
"""Where a SentencePiece model's pieces end, although it cuts nothing when it encodes."""
_CONTINUES = "##"


def kind_of(tokenizer: Tokenizer, verb: str) -> Kind:
    """Name a tokenizer's model, or raise if it cannot be edited. `verb` is for the message."""
    if not isinstance(tokenizer, Tokenizer):
        raise TokenloomError(
            f"Only a Tokenizer can be {verb}, not a {type(tokenizer).__name__}. "
            "Get one from load_tokenizer."
        )
    has_subwords = tokenizer.facts.algorithm not in ("word", "char") and not tokenizer.facts.form
    if has_subwords:
        kind: Kind = tokenizer.spec["model"]["type"]
        marks = stored_form(tokenizer)
        if kind != "BPE" or not (marks.prefix or marks.suffix):
            return kind
    raise TokenloomError(
        f"cannot be {verb}: that takes a byte-level BPE, a SentencePiece BPE or Unigram, or a "
        "WordPiece. Train a new tokenizer instead.",
        place=tokenizer.name,
    )


def stored_form(tokenizer: Tokenizer) -> StoredForm:
    return tokenizer.pipeline.stored_form(tokenizer.spec["model"])


# Whole documents


def encodings(
    tokenizer: Tokenizer, texts: pl.Series, like: Tokenizer | None = None
) -> Iterator[Encoded]:
    """Yield the ids of documents, and again for those in which a control token may be read.

    The control tokens are the tokenizer's own, or those of the one that it is to be `like`.
    """
    yield tokenizer.encode_documents(texts)
    control = list((like or tokenizer).backend.reserved)
    yield tokenizer.encode_batch(texts.filter(texts.str.contains_any(control)))


def count_tokens(tokenizer: Tokenizer, corpus: Corpus, executor: Executor | None) -> Integers:
    """Count how often each id occurs in a corpus."""
    counts = corpus.map(partial(_count_in_shard, tokenizer), stage="Encoding", executor=executor)
    return sum(counts, np.zeros(tokenizer.vocab_size, np.int64))


def _count_in_shard(tokenizer: Tokenizer, documents: pl.DataFrame) -> Integers:
    ids = tokenizer.encode_documents(documents["text"]).ids
    return np.bincount(ids, minlength=tokenizer.vocab_size)


# Chunks


@dataclass(frozen=True)
class Chunks:
    """A corpus's distinct chunks, normalized and marked as a tokenizer's model receives them."""

    texts: pl.Series
    counts: Integers
    is_byte_level: bool

    @classmethod
    def of(cls, tokenizer: Tokenizer, corpus: Corpus, executor: Executor | None) -> Chunks:
        """Cut a corpus into chunks. If the tokenizer cuts nothing, they are its words."""
        pipeline, marks = tokenizer.pipeline, stored_form(tokenizer)
        if marks.byte_level and pipeline.can_be_counted:
            table = count_chunks(corpus, pipeline, executor=executor).chunks
        else:
            table = cut_by_library(tokenizer, corpus, executor)
        if marks.space != " ":
            words = find_boundaries(tokenizer.facts.boundaries or _WORDS)
            digits = tokenizer.facts.digits
            cuts = Pipeline.of(words, digits).boundaries() if digits else [words]
            table = reduce(cut_again, cuts, _replacing(table, marks.space, " "))
            table = _replacing(table, " ", marks.space)
        table = table.sort("text")
        return cls(table["text"], table["count"].to_numpy(), marks.byte_level)

    def encode(self, model: Spec) -> Ragged:
        """Encode the chunks by a model alone, since the pipeline has seen them already."""
        pipeline = Pipeline().then(BYTE_LEVEL) if self.is_byte_level else Pipeline()
        encoded = Encoded(Engine(pipeline.write(model)).encode_batch(self.texts.to_list()))
        return Ragged(encoded.ids, encoded.offsets)

    def uses(self, model: Spec, size: int) -> Integers:
        """Count how often each of a model's `size` ids occurs in the corpus."""
        encoded = self.encode(model)
        weights = np.repeat(self.counts, np.diff(encoded.offsets))
        return np.bincount(encoded.ids, weights, size).astype(np.int64)


def cut_by_library(tokenizer: Tokenizer, corpus: Corpus, executor: Executor | None) -> pl.DataFrame:
    """Have tokenizers itself cut a corpus, and give each distinct chunk's `text` and `count`.

    tokenizers 1.0 does not show its chunks. So the pipeline is run over a vocabulary of single
    symbols, in which all but a chunk's first have a prefix.
    """
    total = RunningTotal("text")
    for table in corpus.map(partial(_cut_shard, tokenizer), stage="Counting", executor=executor):
        total.add(table)
    return total.result()


def _cut_shard(tokenizer: Tokenizer, documents: pl.DataFrame) -> pl.DataFrame:
    marks, added = stored_form(tokenizer), tokenizer.pipeline.added_ids
    symbols: Sequence[str] = ALPHABET
    if not marks.byte_level:
        # A normalizer can compose characters, so those of the whole text are needed too.
        text = documents["text"].str.join("\n").item()
        normalized = b"".join(tokenizer.backend.normalize([*set(text), *documents["text"]]))
        symbols = sorted({*normalized.decode(errors="ignore"), " ", marks.space})
    stored = [*symbols, *(_CONTINUES + symbol for symbol in symbols)]
    vocab = {token: id for id, token in enumerate(dict.fromkeys([*stored, *added]))}
    model = bpe_model(vocab, [], continuing_subword_prefix=_CONTINUES)
    engine = Engine(tokenizer.spec | {"model": model})
    ids = Encoded(engine.encode_batch(documents["text"].to_list(), plain=True)).ids
    ids = ids[ids < len(stored)]

    spelled = [marks.unmarked(each) if marks.byte_level else each.encode() for each in symbols] * 2
    table = Ragged(np.frombuffer(b"".join(spelled), np.uint8), np.cumsum([0, *map(len, spelled)]))
    starts = np.append(np.flatnonzero(ids < len(symbols)), len(ids))
    chunks = unpack(*Ragged(ids, starts).expand(table)).to_frame("text")
    return add_up(chunks.lazy().with_columns(count=pl.lit(1, pl.Int64)), "text")


def _replacing(table: pl.DataFrame, old: str, new: str) -> pl.DataFrame:
    return table.with_columns(pl.col("text").str.replace_all(old, new, literal=True))
