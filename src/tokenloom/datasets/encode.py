"""`encode_corpus`, which writes a corpus's ids to disk, and the table of dataset formats.

Each shard is encoded into rows (`rows.py`) and written as one part (`output.py`). A part's key is a
digest of its documents, the tokenizer and the options, so a later run can tell which to reuse.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash

from tokenloom.atomic import AnyPath, claim
from tokenloom.corpus import Corpus, Shard
from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.shard import hashes
from tokenloom.datasets.output import Output, part_file
from tokenloom.datasets.rows import RowCounts, RowMaker, RowShape
from tokenloom.domains import DEFAULT_DOMAIN, domain_named
from tokenloom.domains.assembly import UNDERTALE_FORM
from tokenloom.errors import Message, Option, TokenloomError, choose
from tokenloom.progress import stage, track
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.formats.undertale import SEQUENCE_LENGTH
from tokenloom.views.html import card
from tokenloom.views.text import counted

LONGEST_ROW = 10_000_000
"""The largest `max_length` that is accepted."""

_PARQUET, _PAD, _MAX_LENGTH = Option("format", "parquet"), Option("pad", True), Option("max_length")


def _as_it_is(table: Any) -> Any:
    return table


def _as_undertale(table: Any) -> Any:
    """Give a table of rows the columns of Undertale's shards."""
    integers = pa.list_(pa.int64())
    return pa.table(
        {
            "id": table["name"],
            "tokens": table["input_ids"].cast(integers),
            "mask": table["attention_mask"].cast(integers),
        }
    )


@dataclass(frozen=True)
class DatasetFormat:
    """One way to lay a dataset out on disk."""

    name: str
    summary: str
    arrange: Callable[[Any], Any] = _as_it_is
    """Turns an Arrow table of rows into one with this format's columns."""
    is_flat: bool = False
    """Whether the parts are joined into one array, with an end-of-text id after each document."""
    form: str | None = None
    """The form that the tokenizer must have."""
    padded_to: int | None = None
    """The default `max_length` of a format whose rows are always padded."""

    def shape(
        self,
        tokenizer: Tokenizer,
        whole_lines: bool,
        max_length: int | None,
        pad: bool,
        truncate: bool,
    ) -> RowShape:
        """Turn the options into a `RowShape`, or raise if this format cannot hold such rows."""
        if self.form and tokenizer.facts.form != self.form:
            raise TokenloomError(
                f"{self.name} shards need a tokenizer trained with ",
                Option("algorithm", self.form),
                f", and {tokenizer.name} is not one. Use ",
                _PARQUET,
                " with ",
                _PAD,
                ".",
            )
        if self.padded_to:
            max_length, pad = self.padded_to if max_length is None else max_length, True
        if pad and self.is_flat:
            raise TokenloomError("A flat array has no padding. Use ", _PARQUET, " with ", _PAD, ".")
        if max_length is None and (pad or truncate):
            raise TokenloomError(
                Option("pad" if pad else "truncate", True), " needs a ", _MAX_LENGTH, "."
            )
        shortest = 1 + self.is_flat
        if max_length is not None and not (
            isinstance(max_length, int | np.integer) and shortest <= max_length <= LONGEST_ROW
        ):
            raise TokenloomError(
                _MAX_LENGTH,
                f" must be a whole number of at least {shortest} and at most "
                f"{LONGEST_ROW:,}, not {max_length!r}.",
            )
        pad_id, end_id = tokenizer.role_id("pad"), tokenizer.role_id("end")
        # Models without a padding token, such as GPT-2, pad with their end-of-text token.
        pad_id = end_id if pad_id is None else pad_id
        if pad and pad_id is None:
            raise TokenloomError(
                "has no token to pad with. Leave out ", _PAD, ".", place=tokenizer.name
            )
        if self.is_flat and end_id is None:
            raise TokenloomError(
                "has no end-of-text token to put between documents. Use ",
                _PARQUET,
                ".",
                place=tokenizer.name,
            )
        length = None if max_length is None else int(max_length)
        return RowShape(
            whole_lines, length, truncate, pad_id if pad else None, end_id if self.is_flat else None
        )


DATASET_FORMATS = {
    entry.name: entry
    for entry in (
        DatasetFormat("parquet", "Parquet files that pandas and Hugging Face datasets open."),
        DatasetFormat("flat", "One array of ids with offsets, to memory-map.", is_flat=True),
        DatasetFormat(
            "undertale",
            "Undertale's shards of id, tokens and mask.",
            _as_undertale,
            form=UNDERTALE_FORM.name,
            padded_to=SEQUENCE_LENGTH,
        ),
    )
}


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
            self.reused_shards
            and f"{self.reused_shards:,} of {self.shards:,} shards were already encoded.",
        ]
        return tuple(note for note in notes if note)

    def summary(self) -> dict[str, object]:
        """Give the fields and the notes as plain values, ready for JSON."""
        files = [file.name for file in self.files]
        return asdict(self) | {"folder": str(self.folder), "files": files, "notes": [*self.notes]}

    def __str__(self) -> str:
        return (
            f"Encoded {counted(self.documents, 'document')} as {counted(self.tokens, 'token')} "
            f"in {counted(self.rows, 'row')}, in {self.folder}"
        )

    def _repr_html_(self) -> str:
        totals = {"documents": self.documents, "rows": self.rows, "tokens": self.tokens}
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
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Encode every document of a corpus, and write the ids to a folder.

    After an interruption, the same call encodes only the shards that are missing or stale.

    Args:
        tokenizer: The tokenizer to encode with.
        corpus: The documents. For a tokenizer of code, they must be of its domain and prepared as
            its training text was.
        output: The folder to write.
        format: `parquet`, `flat` (one array to memory-map) or `undertale` (Undertale's shards,
            which are always padded, by default to 512).
        max_length: The most ids in a row. A longer document becomes several rows; code is cut
            between instructions. By default each document is one row.
        pad: Whether to fill each row on the right to `max_length`, and add a mask.
        truncate: Whether to drop the ids past `max_length`, instead of making more rows.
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
    whole_lines = domain_named(corpus.domain).line_per_unit
    maker = RowMaker(
        tokenizer, dataset_format.shape(tokenizer, whole_lines, max_length, pad, truncate)
    )

    settings_digest = xxhash.xxh3_128_digest(dataset_format.name.encode() + maker.fingerprint())
    label_digests = corpus.map(_label_digest, stage="Checking shards", executor=executor)
    keys = [
        xxhash.xxh3_128_hexdigest(
            settings_digest + label_digest + shard.index["hash"].to_numpy().tobytes()
        )
        for label_digest, shard in zip(label_digests, corpus.shards, strict=True)
    ]
    folder = Path(output).expanduser()
    with claim(folder) as hidden:
        target = Output(folder, hidden, keys, is_flat=dataset_format.is_flat)
        if not overwrite:
            target.refuse_to_overwrite()

        jobs = [job for job in zip(keys, corpus.shards, strict=True) if target.lacks(job[0])]
        parts = map_in_order(partial(_encode_shard, maker, dataset_format), jobs, executor)
        for part in track(parts, "Encoding", len(jobs)):
            target.keep(*part)
        with stage("Writing the dataset"):
            counts = target.finish(tokenizer.vocab_size)
    return Dataset(
        folder=folder,
        format=dataset_format.name,
        files=tuple(folder / name for name in target.names),
        shards=len(keys),
        reused_shards=len(keys) - len(jobs),
        prepared_as=None if corpus.domain == tokenizer.domain else corpus.domain,
        unfamiliar=tokenizer.unfamiliar(corpus.notations),
        **asdict(counts),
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
        is_off = value is None or value is False
        how = "without" if is_off else "with"
        raise TokenloomError(
            f"was trained {how} ",
            Option(keyword, True if is_off else value),
            f". Read {corpus.name} {how} it too.",
            place=tokenizer.name,
        )
    corpus.check_special_tokens(tokenizer.facts.preparation.special_tokens)


def _label_digest(documents: pl.DataFrame) -> bytes:
    """Hash a shard's names and groups, which its index's hashes of the texts do not cover."""
    labels = pl.concat([documents["name"], documents["group"]])
    return xxhash.xxh3_128_digest(hashes(labels).to_numpy().tobytes())


def _encode_shard(
    maker: RowMaker, dataset_format: DatasetFormat, job: tuple[str, Shard]
) -> tuple[str, bytes, RowCounts]:
    """Encode one shard, and give its key, the bytes of its part and its counts."""
    key, shard = job
    rows = maker.rows(shard.load())
    return key, part_file(rows, maker.shape, key, dataset_format.arrange), rows.counts
