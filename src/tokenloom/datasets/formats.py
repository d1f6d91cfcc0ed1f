"""The kinds of dataset, and the options that each takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tokenloom.datasets.rows import Shape
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.formats.undertale import SEQUENCE_LENGTH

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
    ) -> Shape:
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
        return Shape(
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
