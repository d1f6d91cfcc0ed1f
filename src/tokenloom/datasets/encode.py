"""`encode_corpus`, which writes a corpus's ids to disk.

The documents are first divided and ordered (`splits.py`). Each shard is then encoded into rows
(`rows.py`) and written as one part (`parts.py`). A part's key is a digest of its documents, the
tokenizer and the options, so a later run can tell which to reuse.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl
import xxhash

from tokenloom.atomic import AnyPath, claim
from tokenloom.corpus import Corpus, Shard
from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.shard import hashes, messages_of
from tokenloom.datasets.formats import DATASET_FORMATS
from tokenloom.datasets.output import Output
from tokenloom.datasets.parts import ArrowTable, part_file
from tokenloom.datasets.rows import RowCounts, RowMaker, total
from tokenloom.datasets.splits import DatasetSplit, check_split_options, split_corpus
from tokenloom.domains import DEFAULT_DOMAIN, domain_named
from tokenloom.domains.domain import is_set
from tokenloom.errors import Message, Option, TokenloomError, choose
from tokenloom.progress import stage, track
from tokenloom.tokenizer import Tokenizer
from tokenloom.views.html import card
from tokenloom.views.text import counted


@dataclass(frozen=True, kw_only=True)
class Dataset(RowCounts):
    """A tokenized corpus on disk, with its counts. Get one from `encode_corpus`."""

    folder: Path
    format: str
    files: tuple[Path, ...]
    shards: int
    reused_shards: int
    """How many of the shards an earlier run had already encoded."""
    prepared_as: str | None
    """The corpus's domain, if that is code and the tokenizer is for text."""
    unfamiliar: str | None
    """A sentence on any architecture or syntax that the tokenizer was not trained on."""
    splits: Mapping[str, RowCounts]
    """With `validation`, the counts of `train` and of `validation`. Otherwise it is empty."""
    remarks: tuple[str, ...]
    """Sentences on how the corpus was divided, and on what the format's reader needs."""

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence on each thing that was lost, cut or reused."""
        notes = [
            self.unfamiliar,
            self.prepared_as
            and Message(
                "The tokenizer is for text and prepares nothing, but the documents were encoded "
                f"as prepared {self.prepared_as}. Prepare your model's input in the same way, or "
                "encode the files as they are with ",
                Option("domain", DEFAULT_DOMAIN.name),
                ".",
            ),
            self.truncated_tokens
            and f"Truncation dropped {self.truncated_tokens:,} tokens from "
            f"{self.truncated_documents:,} of {self.documents:,} documents.",
            self.unknown_tokens
            and f"{self.unknown_tokens:,} tokens are unknown, so their text is lost.",
            self.lost_directives
            and f"{self.lost_directives:,} directives such as #offset are lost, as triples "
            "have no tokens for them.",
            self.cuts_inside_instructions
            and f"{self.cuts_inside_instructions:,} windows end inside an instruction, "
            "as no line ends within a row's length.",
            self.untrained_rows
            and f"The assistant says nothing in {counted(self.untrained_rows, 'row')} of "
            "conversations, so the mask is 0 throughout.",
            *self.remarks,
            self.reused_shards
            and f"{self.reused_shards:,} of {self.shards:,} shards were already encoded.",
        ]
        return tuple(note for note in notes if note)

    def summary(self) -> dict[str, object]:
        """Give the fields and the notes as plain values, ready for JSON."""
        files = [file.relative_to(self.folder).as_posix() for file in self.files]
        fields = {name: value for name, value in asdict(self).items() if name != "remarks"}
        return fields | {"folder": str(self.folder), "files": files, "notes": [*self.notes]}

    def __str__(self) -> str:
        each = ", ".join(f"{counts.rows:,} {name}" for name, counts in self.splits.items())
        return (
            f"Encoded {counted(self.documents, 'document')} as {counted(self.tokens, 'token')} "
            f"in {counted(self.rows, 'row')}{each and f' ({each})'}, in {self.folder}"
        )

    def _repr_html_(self) -> str:
        totals = {"documents": self.documents, "rows": self.rows, "tokens": self.tokens}
        totals |= {f"{name} rows": counts.rows for name, counts in self.splits.items()}
        return card(self.folder.name, totals, kind=f"Dataset, {self.format}", notes=self.notes)


def encode_corpus(
    tokenizer: Tokenizer,
    corpus: Corpus,
    output: AnyPath,
    *,
    format: str = "parquet",
    max_length: int | None = None,
    pad: bool = False,
    truncate: bool = False,
    validation: float = 0,
    shuffle: bool = False,
    seed: int = 0,
    add_special_tokens: bool = False,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Encode every document of a corpus, and write the ids to a folder.

    After an interruption, the same call encodes only the shards that are missing or stale.

    Args:
        tokenizer: The tokenizer to encode with.
        corpus: The documents. For a tokenizer of code, they must be of its domain and prepared as
            its training text was. Conversations go through the tokenizer's chat template.
        output: The folder to write.
        format: `parquet`, `flat` (one array to memory-map), `nanogpt`, `megatron` or `undertale`
            (Undertale's shards, which are always padded, by default to 512).
        max_length: The most ids in a row. A longer document becomes several rows; code is cut
            between instructions. By default each document is one row.
        pad: Whether to fill each row on the right to `max_length`, and add a mask.
        truncate: Whether to drop the ids past `max_length`, instead of making more rows.
        validation: The share of the bytes to set aside. The output then has a `train` and a
            `validation` part. A document and its near-copies are all in one of them.
        shuffle: Whether to put the documents in a random order, which `seed` fixes.
        seed: Another number gives another order, with the same documents in each part.
        add_special_tokens: Whether to put the tokenizer's start and end tokens round each document.
        executor: Where the shards are encoded. By default a thread for each core.
        overwrite: Whether to replace a different dataset in that folder.

    Returns:
        The dataset's files and counts. Its `notes` say whatever was lost or cut.

    Raises:
        TokenloomError: If the corpus does not suit the tokenizer, the format cannot hold such
            rows, another run is writing the folder, or it holds other files and `overwrite` is not
            set.
    """
    dataset_format = choose(DATASET_FORMATS, format, "dataset format")
    _refuse_mismatch(tokenizer, corpus)
    check_split_options(validation, shuffle, seed)
    shape = dataset_format.shape(
        tokenizer,
        whole_lines=domain_named(corpus.domain).line_per_unit,
        max_length=max_length,
        pad=pad,
        truncate=truncate,
        add_special_tokens=add_special_tokens,
    )
    folder = Path(output).expanduser()
    with claim(folder) as hidden:
        hashed = map_in_order(_hash_labels, corpus.shards, executor)
        labels = pl.concat(track(hashed, "Checking shards", len(corpus.shards)))
        if has_mask := bool(labels["messages"].count()):
            _require_template(tokenizer, corpus)
        maker = RowMaker(tokenizer, replace(shape, has_mask=has_mask))
        splits, remarks = split_corpus(corpus, validation, seed if shuffle else None, executor)

        settings = xxhash.xxh3_128_digest(dataset_format.name.encode() + maker.fingerprint())
        keys = {split.name: list(_keys(settings, split, labels)) for split in splits}
        target = Output(folder, hidden, keys, dataset_format.layout, has_mask=has_mask)
        target.check(overwrite=overwrite)
        jobs = [
            (key, shard)
            for split in splits
            for key, shard in zip(keys[split.name], split.shards, strict=True)
            if target.lacks(split.name, key)
        ]
        parts = map_in_order(partial(_encode_shard, maker, dataset_format.arrange), jobs, executor)
        for part in track(parts, "Encoding", len(jobs)):
            target.keep(*part)
        with stage("Writing the dataset"):
            counts = target.finish(tokenizer.vocab_size)
    shards = sum(map(len, keys.values()))
    return Dataset(
        folder=folder,
        format=dataset_format.name,
        files=tuple(folder / name for name in target.names),
        shards=shards,
        reused_shards=shards - len(jobs),
        prepared_as=None if corpus.domain == tokenizer.domain else corpus.domain,
        unfamiliar=tokenizer.unfamiliar(corpus.notations),
        splits=counts if validation else {},
        remarks=(*remarks, *dataset_format.advice(tokenizer.vocab_size, validation > 0, has_mask)),
        **asdict(total(counts.values())),
    )


def _refuse_mismatch(tokenizer: Tokenizer, corpus: Corpus) -> None:
    """Raise unless the corpus has documents, prepared as the tokenizer prepares its input.

    A model must be trained on the same kind of text that its tokenizer will give it later.
    """
    if not (isinstance(tokenizer, Tokenizer) and isinstance(corpus, Corpus)):
        raise TokenloomError(
            "encode_corpus takes a tokenizer from load_tokenizer or train, and then a corpus "
            "from read_corpus."
        )
    if not len(corpus):
        raise TokenloomError(f"There is nothing to encode: {corpus.name} holds no documents.")
    domain = domain_named(tokenizer.domain)
    if not domain.accepts(corpus.domain):
        raise TokenloomError(
            f"is for {tokenizer.domain}, but {corpus.name} was read as "
            f"{corpus.domain}. Read it with ",
            Option("domain", tokenizer.domain),
            ", or use another tokenizer.",
            place=tokenizer.name,
        )
    trained = tokenizer.facts.preparation
    differing = domain.differing_options(trained, corpus.preparation)
    if differing and tokenizer.facts.knows_preparation:
        keyword = differing[0].keyword
        value = getattr(trained, keyword)
        how = "with" if is_set(value) else "without"
        raise TokenloomError(
            f"was trained {how} ",
            Option(keyword, value if is_set(value) else True),
            f". Read {corpus.name} {how} it too.",
            place=tokenizer.name,
        )
    corpus.check_special_tokens(tokenizer.facts.preparation.special_tokens)


def _require_template(tokenizer: Tokenizer, corpus: Corpus) -> None:
    if not tokenizer.chat_template:
        raise TokenloomError(
            f"has no chat template, and {corpus.name} holds conversations, whose roles would be "
            "lost. Use a chat model's tokenizer, or train one with ",
            Option("chat", "chatml"),
            ".",
            place=tokenizer.name,
        )


def _hash_labels(shard: Shard) -> pl.DataFrame:
    """Hash each document's name, group and any messages, which the index's hashes do not cover."""
    documents = shard.load_whole()
    messages = messages_of(documents)
    hashed = pl.Series(dtype=pl.UInt64).extend_constant(None, len(documents))
    if messages.count():
        hashed.scatter(messages.is_not_null().arg_true(), hashes(messages.drop_nulls()))
    names, groups = hashes(documents["name"]), hashes(documents["group"])
    return pl.DataFrame({"name": names, "group": groups, "messages": hashed})


def _keys(settings: bytes, split: DatasetSplit, labels: pl.DataFrame) -> Iterator[str]:
    """Yield the key of each shard's part. `labels` has a row for each document of the corpus."""
    start = 0
    for shard in split.shards:
        own = labels[split.rows[start : start + len(shard.index)]]
        start += len(own)
        columns = pl.concat(column.fill_null(0) for column in own if column.count())
        digest = xxhash.xxh3_128_digest(columns.to_numpy().tobytes())
        yield xxhash.xxh3_128_hexdigest(
            settings + digest + shard.index["hash"].to_numpy().tobytes()
        )


def _encode_shard(
    maker: RowMaker, arrange: Callable[[ArrowTable], ArrowTable], job: tuple[str, Shard]
) -> tuple[str, bytes, RowCounts]:
    """Encode one shard, and give its key, the bytes of its part and its counts."""
    key, shard = job
    rows = maker.rows(shard.load_whole())
    return key, part_file(rows, maker.shape, key, arrange), rows.counts
