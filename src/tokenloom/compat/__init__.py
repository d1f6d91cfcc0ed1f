"""Other systems' own interfaces, so that code written for them only has to change its import.

Each module stands in for one system. This file holds what they share. The error classes are each
both a `TokenloomError` and the built-in error that the original raises, so that existing `except`
clauses still work. The SentencePiece functions serve `mindspore` and `torchtext`.
"""

from collections.abc import Mapping, Sequence
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from tokenloom.atomic import AnyPath, new_file
from tokenloom.errors import TokenloomError


class CompatRuntimeError(TokenloomError, RuntimeError):
    pass


class CompatValueError(TokenloomError, ValueError):
    pass


class CompatOverflowError(TokenloomError, OverflowError):
    pass


class CompatFileNotFoundError(TokenloomError, FileNotFoundError):
    pass


class CompatJSONError(TokenloomError, JSONDecodeError):
    def __init__(self, message: str, document: str, position: int) -> None:
        TokenloomError.__init__(self, JSONDecodeError(message, document, position))
        JSONDecodeError.__init__(self, message, document, position)


class CompatKeyError(TokenloomError, KeyError):
    __str__ = Exception.__str__  # KeyError's own would put the message in quotes.


def train_sentencepiece(sentences: Sequence[str] | None, options: Mapping[str, object]) -> bytes:
    """Train a model with sentencepiece's own defaults, and give it serialised.

    Without `sentences`, the trainer reads the files in `options["input"]`.
    """
    # Imported here, so that a program that only encodes starts quickly.
    from tokenloom.training.sentencepiece import train_model

    try:
        return train_model(sentences, options)
    except (OSError, RuntimeError, ValueError) as error:
        raise CompatRuntimeError(f"The model cannot be trained: {error}") from error


def read_model(path: str) -> Any:
    """Load a `SentencePieceProcessor` from a model file."""
    try:
        return open_model(Path(path).read_bytes(), path)
    except OSError as error:
        raise CompatRuntimeError(f"{path} cannot be read: {error.strerror}.") from error


def open_model(model: bytes, name: str) -> Any:
    """Load a `SentencePieceProcessor` from a serialised model. An error calls the model `name`."""
    from sentencepiece import SentencePieceProcessor  # A heavy library that few modules need.

    processor = SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(model)
    except (RuntimeError, ValueError) as error:
        raise CompatRuntimeError(f"{name} is not a trained SentencePiece model.") from error
    return processor


def write_file(path: AnyPath, data: bytes) -> None:
    """Write a file as MindSpore and torchtext do: replace an older one, and make no folder."""
    if not (folder := Path(path).parent).is_dir():
        raise CompatRuntimeError(f"There is no folder {folder} to write to. Make it first.")
    with new_file(path, overwrite=True) as draft:
        draft.write_bytes(data)
