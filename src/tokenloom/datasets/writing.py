"""`encode_corpus`: a corpus to ids on disk."""

from concurrent.futures import Executor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import polars as pl
import xxhash

from tokenloom.atomic import AnyPath
from tokenloom.corpus import Corpus, Shard
from tokenloom.corpus.executors import map_in_order
from tokenloom.corpus.shard import hashes
from tokenloom.datasets.dataset import Dataset, RowCounts
from tokenloom.datasets.formats import DATASET_FORMATS, DatasetFormat
from tokenloom.datasets.output import Output
from tokenloom.datasets.parts import part_file
from tokenloom.datasets.rows import RowMaker
from tokenloom.domains import ASSEMBLY, domain_named
from tokenloom.errors import TokenloomError, choose
from tokenloom.progress import stage, track
from tokenloom.tokenizer import Tokenizer


def encode_corpus(
    tokenizer: Tokenizer,
    corpus: Corpus,
    output: AnyPath,
    *,
    format: str = "parquet",
    max_length: int | None = None,
    pad: bool = False,
    truncate: bool = False,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Write every document's ids into the folder `output`.

    A document longer than `max_length` becomes several rows, cut between instructions, unless
    `truncate` asks to drop its end. `pad` fills each row to `max_length` and adds a mask.
    After an interruption, the same call encodes only the shards that are missing or stale.
    """
    kind = choose(DATASET_FORMATS, format, "dataset format")
    _refuse_mismatch(tokenizer, corpus)
    is_code = domain_named(corpus.domain).is_code
    maker = RowMaker(tokenizer, kind.shape(tokenizer, is_code, max_length, pad, truncate))

    settings = xxhash.xxh3_128_digest(kind.name.encode() + maker.identity())
    labels = corpus.map(_label_hashes, stage="Checking shards", executor=executor)
    keys = [
        xxhash.xxh3_128_hexdigest(settings + own + shard.ledger["hash"].to_numpy().tobytes())
        for own, shard in zip(labels, corpus.shards, strict=True)
    ]
    folder = Path(output).expanduser()
    target = Output(folder, keys, is_flat=kind.is_flat)
    if not overwrite:
        target.refuse_to_overwrite()

    jobs = [job for job in zip(keys, corpus.shards, strict=True) if target.lacks(job[0])]
    parts = map_in_order(partial(_encode_shard, maker, kind), jobs, executor)
    for part in track(parts, "Encoding", len(jobs)):
        target.keep(*part)
    with stage("Writing the dataset"):
        counts = target.finish(tokenizer.vocab_size)
    return Dataset(
        folder=folder,
        format=kind.name,
        files=tuple(folder / name for name in target.names),
        shards=len(keys),
        reused_shards=len(keys) - len(jobs),
        prepared_as=None if corpus.domain == tokenizer.domain else corpus.domain,
        **asdict(counts),
    )


def _refuse_mismatch(tokenizer: Tokenizer, corpus: Corpus) -> None:
    """A model must be trained on text that is prepared as its tokenizer will prepare its input."""
    if not (isinstance(tokenizer, Tokenizer) and isinstance(corpus, Corpus)):
        raise TokenloomError(
            "encode_corpus takes a tokenizer from load_tokenizer or train, and then a corpus "
            "from read_corpus."
        )
    if not len(corpus):
        raise TokenloomError(f"There is nothing to encode: {corpus.name} holds no documents.")
    # A text tokenizer prepares nothing, so it may be given code.
    if domain_named(tokenizer.domain).is_code and tokenizer.domain != corpus.domain:
        raise TokenloomError(
            f"{tokenizer.name} is for {tokenizer.domain}, but {corpus.name} was read as "
            f"{corpus.domain}. Read it with --domain {tokenizer.domain}, or use another tokenizer."
        )
    masks = tokenizer.facts.preparation.mask_addresses
    # Someone else's file does not say how its text was prepared.
    is_known = tokenizer.domain == ASSEMBLY.name and tokenizer.facts.corpus_fingerprint
    if is_known and masks != corpus.preparation.mask_addresses:
        how = "with" if masks else "without"
        raise TokenloomError(
            f"{tokenizer.name} was trained {how} masked addresses. "
            f"Read {corpus.name} {how} --mask-addresses too."
        )
    corpus.require_intact(tokenizer.facts.preparation.special_tokens)


def _label_hashes(documents: pl.DataFrame) -> bytes:
    labels = pl.concat([documents["name"], documents["group"]])
    return xxhash.xxh3_128_digest(hashes(labels).to_numpy().tobytes())


def _encode_shard(
    maker: RowMaker, kind: DatasetFormat, job: tuple[str, Shard]
) -> tuple[str, bytes, RowCounts]:
    key, shard = job
    rows = maker.rows(shard.load())
    return key, part_file(rows, maker.shape, key, kind.arrange), rows.counts
