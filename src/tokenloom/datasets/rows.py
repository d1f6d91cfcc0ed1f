"""Documents as rows of ids."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from tokenloom.datasets.dataset import RowCounts
from tokenloom.datasets.windows import Edges, Integers, windows
from tokenloom.domains.domain import place_of
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.specs import as_json


@dataclass(frozen=True)
class Shape:
    """How documents become rows."""

    is_code: bool
    max_length: int | None
    truncate: bool
    pad_id: int | None
    end_id: int | None
    """Written after each document."""


class Rows(NamedTuple):
    """Row `i` has `ids[offsets[i]:offsets[i + 1]]`, unpadded."""

    labels: pl.DataFrame
    """Each row's `name`, `group` and `window`."""
    ids: Integers
    offsets: Integers
    counts: RowCounts


@dataclass(frozen=True, eq=False)
class RowMaker:
    tokenizer: Tokenizer
    shape: Shape

    def rows(self, documents: pl.DataFrame) -> Rows:
        encoded = self.tokenizer.encode_documents(documents["text"])
        ids, offsets = encoded.ids, encoded.offsets
        self._refuse_control_ids(documents, ids, offsets)

        shape, lengths = self.shape, np.diff(offsets)
        room = shape.max_length and shape.max_length - (shape.end_id is not None)
        dropped, cuts, inside = np.zeros_like(lengths), offsets[:0], 0
        if room and shape.truncate:
            dropped = np.maximum(lengths - room, 0)
            ids = ids[np.arange(len(ids)) - np.repeat(offsets[:-1], lengths) < room]
            offsets = offsets - np.append(0, dropped.cumsum())
        elif room:
            cuts, inside = windows(ids, offsets, self._edges, room, is_code=shape.is_code)

        starts = np.sort(np.append(offsets[:-1], cuts))
        cut_documents = np.searchsorted(offsets, cuts, side="right") - 1
        document = np.sort(np.append(np.arange(len(documents)), cut_documents))
        if shape.end_id is not None:
            ids, starts = np.insert(ids, offsets[1:], shape.end_id), starts + document

        window = np.arange(len(document)) - np.searchsorted(document, document)
        labels = documents.select("name", "group")[document]
        unknown_id = self.tokenizer.unknown_id
        counts = RowCounts(
            documents=len(documents),
            rows=len(starts),
            tokens=len(ids),
            unknown_tokens=0 if unknown_id is None else int(np.count_nonzero(ids == unknown_id)),
            truncated_documents=int(np.count_nonzero(dropped)),
            truncated_tokens=int(dropped.sum()),
            cuts_inside_instructions=inside if shape.is_code else 0,
            lost_directives=self.tokenizer.count_dropped(documents["text"]),
        )
        labels = labels.with_columns(window=pl.Series(window, dtype=pl.Int32))
        return Rows(labels, ids, np.append(starts, len(ids)), counts)

    def identity(self) -> bytes:
        """Equal for two that make the same rows."""
        model = self.tokenizer.model.sentencepiece or as_json(self.tokenizer.spec)
        return model + json.dumps([self.tokenizer.facts.form, astuple(self.shape)]).encode()

    def __reduce__(self) -> tuple[Callable[[bytes], RowMaker], tuple[bytes]]:
        """A worker compiles the tokenizer for its first shard, and keeps it for the others."""
        return _revived, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.tokenizer, self.shape))

    @cached_property
    def _edges(self) -> Edges:
        return Edges(self.tokenizer)

    @cached_property
    def _is_control(self) -> np.typing.NDArray[np.bool_]:
        is_control = np.zeros(self.tokenizer.vocab_size, np.bool_)
        for id in self.tokenizer.special_ids:
            is_control[id] = self.tokenizer.tokens[id].kind == "control"
        return is_control

    def _refuse_control_ids(
        self, documents: pl.DataFrame, ids: Integers, offsets: Integers
    ) -> None:
        if (places := np.flatnonzero(self._is_control[ids])).size:
            row = documents.row(int(np.searchsorted(offsets, places[0], "right")) - 1, named=True)
            place = place_of(row["name"], row["group"])
            raise TokenloomError(
                f"{place} holds the text {self.tokenizer.tokens[int(ids[places[0]])].text}, which "
                f"{self.tokenizer.name} can only encode as that control token. Remove it from "
                "the document, or use a bpe tokenizer, which reads it as text."
            )


@lru_cache(maxsize=1)
def _revived(pickled: bytes) -> RowMaker:
    return RowMaker(*cast(tuple[Tokenizer, Shape], pickle.loads(pickled)))
