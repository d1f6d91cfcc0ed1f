"""The SentencePiece classes of `mindspore.dataset.text`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenloom.atomic import AnyPath
from tokenloom.compat import (
    CompatRuntimeError,
    CompatValueError,
    open_model,
    read_model,
    train_sentencepiece,
    write_file,
)


class SentencePieceModel(IntEnum):
    UNIGRAM = 0
    BPE = 1
    CHAR = 2
    WORD = 3


class SPieceTokenizerOutType(IntEnum):
    STRING = 0
    INT = 1


class SPieceTokenizerLoadType(IntEnum):
    FILE = 0
    MODEL = 1


class SentencePieceVocab:
    """A trained SentencePiece model, held in memory."""

    def __init__(self, model: bytes = b"") -> None:
        self.model = model

    @classmethod
    def from_file(
        cls,
        file_path: list[AnyPath],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, str],
    ) -> SentencePieceVocab:
        """Train on text files that hold one sentence a line."""
        _require("file_path", file_path, list)
        options = _trainer_options(vocab_size, character_coverage, model_type, params)
        if not file_path:
            raise CompatValueError("file_path is empty. Name at least one text file.")
        return cls(
            train_sentencepiece(None, options | {"input": [os.fspath(path) for path in file_path]})
        )

    @classmethod
    def from_dataset(
        cls,
        dataset: Any,
        col_names: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, str],
    ) -> SentencePieceVocab:
        """Train on columns of a DataFrame, or of an iterable of rows."""
        _require("col_names", col_names, list)
        options = _trainer_options(vocab_size, character_coverage, model_type, params)
        try:
            cells = [cell for cell in _cells(dataset, col_names) if not _is_missing(cell)]
        except KeyError as error:
            raise CompatValueError(f"The dataset has no column {error}.") from None
        return cls(
            train_sentencepiece([text for cell in cells for text in _strings(cell)], options)
        )

    @classmethod
    def save_model(cls, vocab: SentencePieceVocab, path: AnyPath, filename: str) -> None:
        """Write a trained vocab's model to the file `filename` in the existing folder `path`."""
        _require("vocab", vocab, SentencePieceVocab)
        if not vocab.model:
            raise CompatRuntimeError("The vocab is not trained, so there is nothing to save.")
        write_file(Path(path, filename), vocab.model)


class SentencePieceTokenizer:
    """Splits text into pieces or ids. `mode` is a vocab, or the path of a model file."""

    def __init__(self, mode: str | SentencePieceVocab, out_type: SPieceTokenizerOutType) -> None:
        _require("mode", mode, str, SentencePieceVocab)
        _require("out_type", out_type, SPieceTokenizerOutType)
        self.mode = mode
        self.out_type = out_type

    def __call__(self, *inputs: ArrayLike) -> NDArray[np.str_] | NDArray[np.int32]:
        """Tokenize a string, or each string of a 1-D array in turn, into one flat array."""
        if len(inputs) != 1:
            raise CompatRuntimeError(f"The tokenizer takes one input, not {len(inputs)}.")
        if inputs[0] is None:
            raise TypeError("The input must be text, not None.")
        texts = _strings(inputs[0])
        if self.out_type is SPieceTokenizerOutType.INT:
            ids = [id for text in texts for id in self._processor.encode_as_ids(text)]
            return np.array(ids, np.int32)
        pieces = [piece for text in texts for piece in self._processor.encode_as_pieces(text)]
        return np.array(pieces, np.str_)

    @cached_property
    def _processor(self) -> Any:
        if isinstance(self.mode, str):
            return read_model(self.mode)
        return open_model(self.mode.model, "The vocab")


def _require(name: str, value: object, *kinds: type) -> None:
    """Raise a `TypeError` unless the argument called `name` is of one of these types."""
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} must be of type {wanted}, not {type(value).__name__}.")


def _trainer_options(
    vocab_size: int, coverage: float, model_type: SentencePieceModel, params: Mapping[str, str]
) -> dict[str, object]:
    """Check MindSpore's training arguments, and convert them to sentencepiece's options."""
    _require("vocab_size", vocab_size, int)
    _require("character_coverage", coverage, float)
    _require("model_type", model_type, SentencePieceModel)
    _require("params", params, Mapping)
    for name, value in params.items():
        _require(f"params[{name!r}]", value, str)
    if vocab_size < 0:
        raise CompatValueError(f"vocab_size is {vocab_size}, and cannot be negative.")
    return {
        **params,
        "vocab_size": vocab_size,
        "character_coverage": coverage,
        "model_type": model_type.name.lower(),
    }


def _cells(dataset: Any, names: Sequence[str]) -> Iterator[object]:
    """Yield the cells in the named columns of a DataFrame, or of an iterable of rows."""
    if hasattr(dataset, "columns"):
        for name in names:
            if name not in dataset.columns:
                raise KeyError(name)
            yield from dataset[name]
    else:
        for row in dataset:
            yield from _cells_of_row(row, names)


def _cells_of_row(row: Any, names: Sequence[str]) -> Iterable[object]:
    if hasattr(row, "_asdict"):
        row = row._asdict()
    if hasattr(row, "keys"):
        return [row[name] for name in names]
    cells = row if isinstance(row, list | tuple) else [row]
    if len(cells) != len(names):
        raise CompatValueError(
            f"A row has {len(cells)} cells without names, and col_names has {len(names)}. "
            "Give each row as a dict."
        )
    return cells


def _is_missing(cell: Any) -> bool:
    import pandas as pd  # Slow to import, and only `from_dataset` needs it.

    return pd.isna(cell) is True


def _strings(value: object) -> list[str]:
    """Convert a string, or a 1-D array of strings, to a list."""
    if isinstance(value, str):
        return [value]
    array = np.asarray(value, dtype=object)
    if array.ndim > 1 or not all(isinstance(item, str) for item in array.flat):
        raise CompatRuntimeError("The input must be a string, or a 1-D array of strings.")
    return list(array.flat)
