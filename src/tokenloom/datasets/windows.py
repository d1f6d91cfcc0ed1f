"""Where to cut a document that is longer than a model's context."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tokenloom.domains.assembly import NEXT_TOKEN
from tokenloom.tokenizer import Tokenizer

Integers = NDArray[np.int64]


class Edge(IntEnum):
    """What begins at the start of a token. The higher, the better a place it is to cut."""

    NOTHING = 0
    CHARACTER = 1
    WORD = 2
    LINE = 3


class Edges:
    """Finds the edges in a tokenizer's ids."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        spellings = tokenizer.tokens.bytes
        line_end = NEXT_TOKEN.encode() if tokenizer.facts.form == "undertale" else b"\n"
        self._begins = np.array([_edge_before(spelling) for spelling in spellings], np.uint8)
        self._ends_line = np.array([spelling.endswith(line_end) for spelling in spellings])
        self._in_triples = tokenizer.facts.form == "triples"

    def before_each(self, ids: Integers) -> bytes:
        """An `Edge` for each token of one document."""
        edges = self._begins[ids]
        if self._in_triples:
            edges[::3] = Edge.LINE
        else:
            edges[1:][self._ends_line[ids[:-1]]] = Edge.LINE
        return edges.tobytes()


def _edge_before(spelling: bytes) -> Edge:
    if b"\x80" <= spelling[:1] < b"\xc0":
        return Edge.NOTHING
    return Edge.WORD if spelling[:1].isspace() else Edge.CHARACTER


def cuts(edges: bytes, length: int, *, is_code: bool) -> Iterator[int]:
    r"""The start of each window after the first, so that none is longer than `length`.

    Code is cut at the last line end that fits. Text gives up no more than half a window for it.

    >>> list(cuts(b"\3\2\3\2\2\3\2", 4, is_code=True))
    [2, 5]
    """
    start = 0
    while (limit := start + length) < len(edges):
        half = start + 1 + length // 2
        found = edges.rfind(Edge.LINE, start + 1 if is_code else half, limit + 1)
        if found < 0:
            found = edges.rfind(Edge.WORD, half, limit + 1)
        if found < 0:
            found = start + len(edges[start : limit + 1].rstrip(b"\0")) - 1
        start = found if found > start else limit
        yield start


def windows(
    ids: Integers, offsets: Integers, edges: Edges, length: int, *, is_code: bool
) -> tuple[Integers, int]:
    """Where to cut the documents in `ids`, and how many of those cuts are inside a line."""
    places, inside = [], 0
    for start, end in pairwise(offsets.tolist()):
        if end - start > length:
            own = edges.before_each(ids[start:end])
            for cut in cuts(own, length, is_code=is_code):
                places.append(start + cut)
                inside += own[cut] != Edge.LINE
    return np.array(places, np.int64), inside
