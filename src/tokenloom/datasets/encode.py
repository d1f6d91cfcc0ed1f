"""`encode_corpus`: a corpus to ids on disk."""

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

from tokenloom.atomic import AnyPath
from tokenloom.corpus import Corpus, Shard
from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.shard import hashes
from tokenloom.datasets.output import Output, part_file
from tokenloom.datasets.rows import RowCounts, RowMaker, RowShape
from tokenloom.domains import ASSEMBLY, domain_named
from tokenloom.errors import TokenloomError, choose
from tokenloom.progress import stage, track
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.formats.undertale import SEQUENCE_LENGTH
from tokenloom.views.html import card
from tokenloom.views.text import counted

LONGEST_ROW = 10_000_000


def _as_it_is(table: Any) -> Any:
    return table


def _as_undertale(table: Any) -> Any:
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
    name: str
    summary: str
    arrange: Callable[[Any], Any] = _as_it_is
    """Gives an Arrow table of rows this format's columns."""
    is_flat: bool = False
    form: str | None = None
    """The form that the tokenizer must have."""
    padded_to: int | None = None
    """If its rows are always padded, their default length."""

    def shape(
        self, tokenizer: Tokenizer, is_code: bool, max_length: int | None, pad: bool, truncate: bool
    ) -> RowShape:
        """The rows that the options ask for, or an error if this format cannot hold them."""
        if self.form and tokenizer.facts.form != self.form:
            raise TokenloomError(
                f"{self.name} shards need a tokenizer trained with --algorithm {self.form}, and "
                f"{tokenizer.name} is not one. Use --format parquet --pad."
            )
        if self.padded_to:
            max_length, pad = self.padded_to if max_length is None else max_length, True
        if pad and self.is_flat:
            raise TokenloomError("A flat array has no padding. Use --format parquet with --pad.")
        if max_length is None and (pad or truncate):
            raise TokenloomError(f"--{'pad' if pad else 'truncate'} needs a --max-length.")
        shortest = 1 + self.is_flat
        if max_length is not None and not (
            isinstance(max_length, int | np.integer) and shortest <= max_length <= LONGEST_ROW
        ):
            raise TokenloomError(
                f"--max-length must be a whole number of at least {shortest} and at most "
                f"{LONGEST_ROW:,}, not {max_length!r}."
            )
        pad_id, end_id = tokenizer.role_id("pad"), tokenizer.role_id("end")
        # Models without a padding token, such as GPT-2, pad with their end-of-text token.
        pad_id = end_id if pad_id is None else pad_id
        if pad and pad_id is None:
            raise TokenloomError(f"{tokenizer.name} has no token to pad with. Leave out --pad.")
        if self.is_flat and end_id is None:
            raise TokenloomError(
                f"{tokenizer.name} has no end-of-text token to put between documents. "
                "Use --format parquet."
            )
        length = None if max_length is None else int(max_length)
        return RowShape(
            is_code, length, truncate, pad_id if pad else None, end_id if self.is_flat else None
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
            form="undertale",
            padded_to=SEQUENCE_LENGTH,
        ),
    )
}

_NOTES = {
    "prepared_as": "The tokenizer is for text and prepares nothing, but the documents were encoded "
    "as prepared {prepared_as}. Prepare your model's input in the same way, or encode the files "
    "as they are with --domain text.",
    "truncated_tokens": "Truncation dropped {truncated_tokens:,} tokens from "
    "{truncated_documents:,} of {documents:,} documents.",
    "unknown_tokens": "{unknown_tokens:,} tokens are unknown, so their text is lost.",
    "lost_directives": "{lost_directives:,} directives such as #offset are lost, as triples "
    "have no tokens for them.",
    "cuts_inside_instructions": "{cuts_inside_instructions:,} windows end inside an instruction, "
    "as no line ends within --max-length tokens.",
    "reused_shards": "{reused_shards:,} of {shards:,} shards were already encoded.",
}
"""What to say when that field is not zero or empty."""


@dataclass(frozen=True, kw_only=True)
class Dataset(RowCounts):
    """A tokenized corpus on disk."""

    folder: Path
    format: str
    files: tuple[Path, ...]
    shards: int
    reused_shards: int
    """How many an earlier run had already encoded."""
    prepared_as: str | None
    """The corpus's domain, if that is code and the tokenizer is for text."""

    @property
    def notes(self) -> tuple[str, ...]:
        facts = asdict(self)
        return tuple(note.format(**facts) for field, note in _NOTES.items() if facts[field])

    def summary(self) -> dict[str, object]:
        """The same facts, ready for JSON."""
        files = [file.name for file in self.files]
        return asdict(self) | {"folder": str(self.folder), "files": files, "notes": [*self.notes]}

    def __str__(self) -> str:
        return (
            f"Encoded {counted(self.documents, 'document')} as {counted(self.tokens, 'token')} "
            f"in {counted(self.rows, 'row')}, in {self.folder}"
        )

    def _repr_html_(self) -> str:
        facts = {"documents": self.documents, "rows": self.rows, "tokens": self.tokens}
        return card(self.folder.name, facts, kind=f"Dataset, {self.format}", notes=self.notes)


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
