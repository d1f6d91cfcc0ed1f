"""The table of dataset formats, and the rows that each can hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tokenloom.datasets import arrays
from tokenloom.datasets.arrays import Layout
from tokenloom.datasets.rows import RowShape
from tokenloom.domains.assembly import UNDERTALE_FORM
from tokenloom.errors import Message, Option, TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.formats.undertale import SEQUENCE_LENGTH

LONGEST_ROW = 10_000_000
"""The largest `max_length` that is accepted."""

_NANOGPT_ENTRIES = 50_304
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


def _for_nanogpt(vocab_size: int, is_split: bool, has_mask: bool) -> list[str]:
    advice = _unread_mask("nanoGPT", has_mask)
    if not is_split:
        advice.append(Message("nanoGPT also needs val.bin. Add ", Option("validation", 0.01), "."))
    if vocab_size > _NANOGPT_ENTRIES:
        advice.append(
            f"nanoGPT's train.py assumes {_NANOGPT_ENTRIES:,} entries. Set its vocab_size to "
            f"{vocab_size:,}."
        )
    return advice


def _for_megatron(vocab_size: int, is_split: bool, has_mask: bool) -> list[str]:
    return _unread_mask("Megatron's indexed dataset", has_mask)


def _unread_mask(reader: str, has_mask: bool) -> list[str]:
    return [
        f"{reader} reads no mask, so it trains on all of a conversation. The mask is beside the "
        "ids, in .mask.npy."
    ] * has_mask


@dataclass(frozen=True)
class DatasetFormat:
    """One way to lay a dataset out on disk."""

    name: str
    summary: str
    arrange: Callable[[Any], Any] = _as_it_is
    """Turns an Arrow table of rows into one with this format's columns."""
    layout: Layout | None = None
    """How the parts are joined into one array, with an end-of-text id after each document."""
    form: str | None = None
    """The form that the tokenizer must have."""
    padded_to: int | None = None
    """The default `max_length` of a format whose rows are always padded."""
    most_entries: int | None = None
    """The largest vocabulary whose ids the format can hold."""
    advice: Callable[[int, bool, bool], list[str]] = lambda *_: []
    """Says what its reader needs, given the vocabulary size and if there is a split and a mask."""

    @property
    def is_flat(self) -> bool:
        return self.layout is not None

    def shape(
        self,
        tokenizer: Tokenizer,
        *,
        whole_lines: bool,
        max_length: int | None,
        pad: bool,
        truncate: bool,
        add_special_tokens: bool,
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
        if self.most_entries and tokenizer.vocab_size > self.most_entries:
            raise TokenloomError(
                f"has {tokenizer.vocab_size:,} entries, and {self.name} holds ids for at most "
                f"{self.most_entries:,}. Use a smaller tokenizer, or ",
                Option("format", "flat"),
                ".",
                place=tokenizer.name,
            )
        before, after = tokenizer.document_ends if add_special_tokens else ((), ())
        if add_special_tokens and not (before or after):
            raise TokenloomError(
                "has no start or end token. Leave out ",
                Option("add_special_tokens", True),
                ".",
                place=tokenizer.name,
            )
        if self.padded_to:
            max_length, pad = self.padded_to if max_length is None else max_length, True
        if pad and self.is_flat:
            raise TokenloomError("A flat array has no padding. Use ", _PARQUET, " with ", _PAD, ".")
        if max_length is None and (pad or truncate):
            raise TokenloomError(
                Option("pad" if pad else "truncate", True), " needs a ", _MAX_LENGTH, "."
            )
        shortest = 1 + len(before) + (len(after) or self.is_flat)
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
            whole_lines,
            length,
            truncate,
            pad_id if pad else None,
            end_id if self.is_flat else None,
            tuple(before),
            tuple(after),
        )


DATASET_FORMATS = {
    entry.name: entry
    for entry in (
        DatasetFormat("parquet", "Parquet files that pandas and Hugging Face datasets open."),
        DatasetFormat("flat", "One array of ids with offsets, to memory-map.", layout=arrays.FLAT),
        DatasetFormat(
            "nanogpt",
            "nanoGPT's train.bin and val.bin, of bare 16-bit ids.",
            layout=arrays.NANOGPT,
            most_entries=1 << 16,
            advice=_for_nanogpt,
        ),
        DatasetFormat(
            "megatron",
            "Megatron's indexed .bin and .idx.",
            layout=arrays.MEGATRON,
            advice=_for_megatron,
        ),
        DatasetFormat(
            "undertale",
            "Undertale's shards of id, tokens and mask.",
            _as_undertale,
            form=UNDERTALE_FORM.name,
            padded_to=SEQUENCE_LENGTH,
        ),
    )
}
