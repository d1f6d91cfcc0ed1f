"""Whether tokens of code meet between its words, or cut through them.

Many tokenizers drop or move white space, so a place is given by the number of solid bytes before
it: those that are no separator.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tokenloom.experiments.unmerging import Integers
from tokenloom.training.packing import pack


def is_separator(data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """White space, and the comma between LODA's operands."""
    separates: NDArray[np.bool_] = (data <= ord(" ")) | (data == ord(","))
    return separates


@dataclass(frozen=True)
class Words:
    """Where the words of some documents start. It serves every tokenizer that reads them."""

    starts_word: NDArray[np.bool_]
    document_starts: Integers
    """Followed by the end of the last."""

    @classmethod
    def of(cls, texts: pl.Series) -> Words:
        data, offsets = pack(texts)
        separates = is_separator(data)
        document_starts = offsets - np.searchsorted(np.flatnonzero(separates), offsets)
        starts_word = np.append(True, separates)[np.append(~separates, True)]
        starts_word[document_starts] = True
        return cls(starts_word, document_starts)

    def edges(
        self, solid_lengths: NDArray[np.int32], offsets: Integers
    ) -> tuple[Integers, Integers]:
        """For each document, the places where two tokens meet and those of them between words.

        A document whose tokens do not add up to it, as with an unknown token, has none.

        >>> words = Words.of(pl.Series(["mov $1,$20", "lpe"]))
        >>> words.edges(np.array([3, 2, 2, 1, 2]), np.array([0, 4, 5]))  # mov| $1,|$2|0 and pe
        (array([3, 0]), array([2, 0]))
        """
        tokens = np.diff(offsets)
        edges, between_words = np.zeros((2, len(tokens)), np.int64)
        encoded = np.flatnonzero(tokens)
        first_tokens, starts = offsets[encoded], self.document_starts[encoded]
        steps = solid_lengths.astype(np.int64)
        ends = starts + np.add.reduceat(steps, first_tokens)
        # Each document starts at its own place, wherever the tokens of the one before ended.
        steps[first_tokens] += starts - np.append(0, ends[:-1])
        ends_word = self.starts_word.take(np.cumsum(steps, out=steps), mode="clip")
        adds_up = ends == self.document_starts[encoded + 1]
        edges[encoded] = adds_up * (tokens[encoded] - 1)
        between_words[encoded] = adds_up * (np.add.reduceat(ends_word, first_tokens, dtype=int) - 1)
        return edges, between_words
