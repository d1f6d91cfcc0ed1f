"""Encoding documents as the rows of a dataset: cut into windows, truncated or padded."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, astuple, dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from tokenloom.corpus.shard import messages_of
from tokenloom.domains.domain import place_of
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.chat import Mask
from tokenloom.tokenizer.config import role_tokens
from tokenloom.tokenizer.ids import Encoded, Ids
from tokenloom.tokenizer.merges import Integers
from tokenloom.tokenizer.spec import as_json


@dataclass(frozen=True, kw_only=True)
class RowCounts:
    """What was written and what was lost, for one shard or a whole dataset."""

    documents: int = 0
    rows: int = 0
    tokens: int = 0
    """The ids that were written, including end-of-text ids but not padding."""
    unknown_tokens: int = 0
    truncated_documents: int = 0
    truncated_tokens: int = 0
    cuts_inside_instructions: int = 0
    lost_directives: int = 0
    """Directives such as LODA's `#offset`, for which `triples` has no tokens."""
    conversations: int = 0
    untrained_rows: int = 0
    """Rows of conversations in which the assistant says nothing."""


@dataclass(frozen=True)
class RowShape:
    """How documents become rows."""

    whole_lines: bool
    """Whether a window should end only at a line end, as in code."""
    max_length: int | None
    truncate: bool
    pad_id: int | None
    """The id that fills each row to `max_length`, or `None` for no padding."""
    end_id: int | None
    """The id that is written after each document, if any. It stands in for an empty `after`."""
    before: tuple[int, ...] = ()
    """The ids that start each document but a conversation, whose template adds its own."""
    after: tuple[int, ...] = ()
    """The ids that end those documents."""
    has_mask: bool = False
    """Whether the rows say which ids are trained on, as those of a corpus with conversations do."""

    @property
    def separator(self) -> tuple[int, ...]:
        return () if self.end_id is None else (self.end_id,)

    @property
    def added(self) -> int:
        """The most ids that are added to a document, for which each row leaves room."""
        return len(self.before) + len(self.after or self.separator)


class DatasetRows(NamedTuple):
    """The rows of one shard. Row `i` has `ids[offsets[i]:offsets[i + 1]]`, unpadded."""

    labels: pl.DataFrame
    """Each row's `name`, `group` and `window`."""
    ids: Integers
    offsets: Integers
    counts: RowCounts
    mask: Mask | None = None
    """For each id, whether it is trained on."""


@dataclass(frozen=True, eq=False)
class RowMaker:
    """Encodes shards into rows of one shape. It is sent to the workers with every shard."""

    tokenizer: Tokenizer
    shape: RowShape

    def rows(self, documents: pl.DataFrame) -> DatasetRows:
        """Encode documents, and cut or truncate those that are longer than a row."""
        messages = messages_of(documents)
        is_chat = messages.is_not_null().to_numpy()
        ids, offsets, mask = self._encode(documents, is_chat)

        shape, lengths = self.shape, np.diff(offsets)
        room = shape.max_length and shape.max_length - shape.added
        dropped, cuts, cuts_inside_lines = np.zeros_like(lengths), offsets[:0], 0
        if room and shape.truncate:
            dropped = np.maximum(lengths - room, 0)
            kept = np.arange(len(ids)) - np.repeat(offsets[:-1], lengths) < room
            ids, mask = ids[kept], None if mask is None else mask[kept]
            offsets = offsets - np.append(0, dropped.cumsum())
        elif room:
            cuts, cuts_inside_lines = windows(
                ids, offsets, self._edges, room, whole_lines=shape.whole_lines
            )

        starts = np.sort(np.append(offsets[:-1], cuts))
        cut_documents = np.searchsorted(offsets, cuts, side="right") - 1
        document = np.sort(np.append(np.arange(len(documents)), cut_documents))
        window = np.arange(len(document)) - np.searchsorted(document, document)
        if shape.added:
            places, added, owners, ahead = _additions(shape, offsets, is_chat)
            ids = np.insert(ids, places, added)
            mask = None if mask is None else np.insert(mask, places, ~is_chat[owners])
            starts += np.searchsorted(owners, document) + ahead[document] * (window > 0)
        bounds = np.append(starts, len(ids))
        labels = documents.select("name", "group")[document]
        unknown_id = self.tokenizer.unknown_id
        counts = RowCounts(
            documents=len(documents),
            rows=len(starts),
            tokens=len(ids),
            unknown_tokens=0 if unknown_id is None else int(np.count_nonzero(ids == unknown_id)),
            truncated_documents=int(np.count_nonzero(dropped)),
            truncated_tokens=int(dropped.sum()),
            cuts_inside_instructions=cuts_inside_lines if shape.whole_lines else 0,
            lost_directives=self.tokenizer.form.count_dropped(documents["text"]),
            conversations=messages.count(),
            untrained_rows=0 if mask is None else _count_untrained(mask, bounds, is_chat[document]),
        )
        labels = labels.with_columns(window=pl.Series(window, dtype=pl.Int32))
        return DatasetRows(labels, ids, bounds, counts, mask)

    def fingerprint(self) -> bytes:
        """Give bytes that are equal for two makers that make the same rows."""
        model = self.tokenizer.backend.sentencepiece or as_json(self.tokenizer.spec)
        *shape, before, after, has_mask = astuple(self.shape)
        settings = [self.tokenizer.facts.form, shape]
        # What is not in use is left out, so that stored datasets keep their keys.
        if before or after:
            settings.append([before, after])
        if has_mask:
            # A template also reads the tokens that have a role.
            roles = role_tokens(self.tokenizer.backend.reserved, self.tokenizer.config)
            settings.append([self.tokenizer.chat_template, roles])
        return model + json.dumps(settings).encode()

    def __reduce__(self) -> tuple[Callable[[bytes], RowMaker], tuple[bytes]]:
        """Pickle the maker so that a worker compiles its tokenizer once, not for every shard."""
        return _unpickled, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.tokenizer, self.shape))

    @cached_property
    def _edges(self) -> Edges:
        return Edges(self.tokenizer)

    @cached_property
    def _is_control(self) -> NDArray[np.bool_]:
        is_control = np.zeros(self.tokenizer.vocab_size, np.bool_)
        for id in self.tokenizer.special_ids:
            is_control[id] = self.tokenizer.tokens[id].kind == "control"
        return is_control

    def _encode(
        self, documents: pl.DataFrame, is_chat: NDArray[np.bool_]
    ) -> tuple[Integers, Integers, Mask | None]:
        """Give the documents' ids end to end, their offsets, and the mask if the rows have one."""
        plain = documents.filter(~is_chat)
        texts = self.tokenizer.encode_documents(plain["text"])
        self._refuse_control_ids(plain, texts.ids, texts.offsets)
        if not is_chat.any():
            mask = np.ones(len(texts.ids), np.uint8) if self.shape.has_mask else None
            return texts.ids, texts.offsets, mask

        chats, chat_mask = self._encode_chats(documents.filter(is_chat))
        lengths = np.empty(len(documents), np.int64)
        lengths[is_chat], lengths[~is_chat] = np.diff(chats.offsets), np.diff(texts.offsets)
        in_chat = np.repeat(is_chat, lengths)
        ids, mask = np.empty(len(in_chat), np.int64), np.ones(len(in_chat), np.uint8)
        ids[in_chat], ids[~in_chat], mask[in_chat] = chats.ids, texts.ids, chat_mask
        return ids, np.append(0, lengths.cumsum()), mask

    def _encode_chats(self, documents: pl.DataFrame) -> tuple[Encoded, Mask]:
        """Encode conversations. If that fails, look for the one at fault, and name it."""
        conversations = [json.loads(stored) for stored in messages_of(documents)]
        try:
            return self.tokenizer.encode_chats(conversations)
        except TokenloomError:
            for name, group, messages in zip(
                documents["name"], documents["group"], conversations, strict=True
            ):
                try:
                    self.tokenizer.encode_chat(messages)
                except TokenloomError as error:
                    place = place_of(name, group)
                    raise TokenloomError("cannot be encoded. ", error, place=place) from error
            raise

    def _refuse_control_ids(
        self, documents: pl.DataFrame, ids: Integers, offsets: Integers
    ) -> None:
        """Raise if a document's text was encoded as a control token, and name the document."""
        if (places := np.flatnonzero(self._is_control[ids])).size:
            row = documents.row(int(np.searchsorted(offsets, places[0], "right")) - 1, named=True)
            place = place_of(row["name"], row["group"])
            raise TokenloomError(
                f"holds the text {self.tokenizer.tokens[int(ids[places[0]])].text}, which "
                f"{self.tokenizer.name} can only encode as that control token. Remove it from "
                "the document, or use a bpe tokenizer, which reads it as text.",
                place=place,
            )


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> RowMaker:
    return RowMaker(*cast(tuple[Tokenizer, RowShape], pickle.loads(pickled)))


def _additions(
    shape: RowShape, offsets: Integers, is_chat: NDArray[np.bool_]
) -> tuple[Integers, Integers, Integers, Integers]:
    """List the ids to put round documents, in order.

    Returns:
        Each one's place, its value and its document; and for each document, how many go before it.
    """
    round_text = (*shape.before, *(shape.after or shape.separator))
    counts = np.where(is_chat, len(shape.separator), len(round_text))
    ahead = np.where(is_chat, 0, len(shape.before))
    owners = np.repeat(np.arange(len(counts)), counts)
    nth = np.arange(len(owners)) - np.searchsorted(owners, owners)
    added = np.array([*round_text, *shape.separator])[nth + len(round_text) * is_chat[owners]]
    return offsets[owners + (nth >= ahead[owners])], added, owners, ahead


def _count_untrained(mask: Mask, offsets: Integers, is_chat: NDArray[np.bool_]) -> int:
    trained = np.diff(np.append(0, mask.cumsum(dtype=np.int64))[offsets])
    return int(np.count_nonzero(is_chat & (trained == 0)))


def total(counts: Iterable[RowCounts]) -> RowCounts:
    """Add up counts, field by field."""
    sums = map(sum, zip(*map(astuple, counts), strict=True))
    return RowCounts(**dict(zip(asdict(RowCounts()), sums, strict=True)))


# Cutting long documents into windows


class Edge(IntEnum):
    """What begins at the start of a token. The higher, the better a place it is to cut."""

    NOTHING = 0
    CHARACTER = 1
    WORD = 2
    LINE = 3


class Edges:
    """Finds the `Edge` at the start of each token, from one tokenizer's ids."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        token_bytes = tokenizer.tokens.bytes
        line_end = tokenizer.form.line_end.strip(" ").encode()
        self._begins = np.array([_edge_before(token) for token in token_bytes], np.uint8)
        self._ends_line = np.array([token.endswith(line_end) for token in token_bytes])
        self._tokens_per_line = tokenizer.form.tokens_per_line

    def before_each(self, ids: Integers) -> bytes:
        """Give the `Edge` before each token of one document, as one byte each."""
        edges = self._begins[ids]
        if self._tokens_per_line:
            edges[:: self._tokens_per_line] = Edge.LINE
        else:
            edges[1:][self._ends_line[ids[:-1]]] = Edge.LINE
        return edges.tobytes()


def _edge_before(token: bytes) -> Edge:
    """Classify a token by its first byte. A UTF-8 continuation byte begins nothing."""
    if b"\x80" <= token[:1] < b"\xc0":
        return Edge.NOTHING
    return Edge.WORD if token[:1].isspace() else Edge.CHARACTER


def windows(
    ids: Integers, offsets: Integers, edges: Edges, length: int, *, whole_lines: bool
) -> tuple[Integers, int]:
    """Find where to cut the documents in `ids`, and count the cuts that are inside a line."""
    places, inside_lines = [], 0
    for start, end in pairwise(offsets.tolist()):
        if end - start > length:
            document_edges = edges.before_each(ids[start:end])
            for cut in cuts(document_edges, length, whole_lines=whole_lines):
                places.append(start + cut)
                inside_lines += document_edges[cut] != Edge.LINE
    return np.array(places, np.int64), inside_lines


def cuts(edges: bytes, length: int, *, whole_lines: bool) -> Iterator[int]:
    r"""Yield the start of each window after the first, so that none is longer than `length`.

    Code is cut at the last line end that fits, and text at the last one in the window's second
    half. Failing that, the cut is before a word in that half, or else between characters.

    >>> list(cuts(b"\3\2\3\2\2\3\2", 4, whole_lines=True))
    [2, 5]
    """
    start = 0
    while (limit := start + length) < len(edges):
        half = start + 1 + length // 2
        found = edges.rfind(Edge.LINE, start + 1 if whole_lines else half, limit + 1)
        if found < 0:
            found = edges.rfind(Edge.WORD, half, limit + 1)
        if found < 0:
            found = start + len(edges[start : limit + 1].rstrip(b"\0")) - 1
        start = found if found > start else limit
        yield start


# Arrow columns


def as_lists(values: NDArray[Any], offsets: Ids) -> Any:
    """Make an Arrow array whose list `i` is `values[offsets[i]:offsets[i + 1]]`."""
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


def padded(
    ids: Ids, lengths: Ids, length: int, pad_id: int, *, id_type: DTypeLike, mask_type: DTypeLike
) -> tuple[Any, Any]:
    """Fill rows to `length` on the right, and give them and their masks as Arrow arrays.

    The rows lie end to end in `ids`, and `lengths` says how long each is.

    >>> rows = padded(np.array([5, 6, 7]), np.array([1, 2]), 2, 0, id_type=int, mask_type=int)
    >>> [column.to_pylist() for column in rows]
    [[[5, 0], [6, 7]], [[1, 0], [1, 1]]]
    """
    mask = np.arange(length) < lengths[:, None]
    filled = np.full(mask.shape, pad_id, id_type)
    filled[mask] = ids
    offsets = np.arange(len(lengths) + 1) * length
    return as_lists(filled.ravel(), offsets), as_lists(mask.ravel().astype(mask_type), offsets)
