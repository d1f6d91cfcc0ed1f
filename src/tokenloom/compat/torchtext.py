"""The SentencePiece functions of `torchtext.data.functional`."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tokenloom.atomic import AnyPath
from tokenloom.compat import (
    CompatRuntimeError,
    open_model,
    read_model,
    train_sentencepiece,
    write_file,
)

# ruff: noqa: N802 (the methods keep torchtext's names)


class SentencePiece:
    """A loaded SentencePiece model, with the methods of torchtext's class."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor

    def EncodeAsPieces(self, line: str | bytes) -> list[str]:
        return list(self._processor.encode_as_pieces(_text_of(line)))

    Encode = EncodeAsPieces

    def EncodeAsIds(self, line: str | bytes) -> list[int]:
        return list(self._processor.encode_as_ids(_text_of(line)))

    def DecodePieces(self, pieces: Sequence[str]) -> str:
        return str(self._processor.decode_pieces(list(pieces)))

    def DecodeIds(self, ids: Sequence[int]) -> str:
        return str(self._processor.decode_ids([int(id) for id in ids]))

    def GetPieceSize(self) -> int:
        return int(self._processor.get_piece_size())

    def unk_id(self) -> int:
        return int(self._processor.unk_id())

    def PieceToId(self, piece: str) -> int:
        return int(self._processor.piece_to_id(piece))

    def IdToPiece(self, id: int) -> str:
        return str(self._processor.id_to_piece(id))


def generate_sp_model(
    filename: AnyPath,
    vocab_size: int = 20000,
    model_type: str = "unigram",
    model_prefix: AnyPath = "m_user",
) -> None:
    """Train a SentencePiece model, and write `<model_prefix>.model` and `<model_prefix>.vocab`.

    Args:
        filename: A text file with one sentence a line.
        vocab_size: How many pieces the model has.
        model_type: "unigram", "bpe", "char" or "word".
        model_prefix: The path of the two files, without their endings. Its folder must exist, and
            older files are replaced.

    Raises:
        RuntimeError: If training fails, or the folder does not exist.
    """
    options = {"input": os.fspath(filename), "vocab_size": vocab_size, "model_type": model_type}
    model = train_sentencepiece(None, options)
    pieces = open_model(model, "The result")
    listing = "".join(
        f"{pieces.id_to_piece(id)}\t{pieces.get_score(id):g}\n" for id in range(len(pieces))
    )
    write_file(f"{os.fspath(model_prefix)}.model", model)
    write_file(f"{os.fspath(model_prefix)}.vocab", listing.encode())


def load_sp_model(spm: str | io.BufferedReader) -> SentencePiece:
    """Load a SentencePiece model.

    Args:
        spm: The path of a `.model` file as a string, or the file opened with "rb".

    Raises:
        RuntimeError: If the file cannot be read, or is not a trained model.
        TypeError: If `spm` is of any other type, a `Path` included.
    """
    if isinstance(spm, str):
        return SentencePiece(read_model(spm))
    if isinstance(spm, io.BufferedReader):
        return SentencePiece(open_model(spm.read(), "The file"))
    raise TypeError(f'spm must be a str or a file opened with "rb", not {type(spm).__name__}.')


def sentencepiece_tokenizer(
    sp_model: SentencePiece,
) -> Callable[[Iterable[str]], Iterator[list[str]]]:
    """Make a function that splits lines into pieces.

    Args:
        sp_model: A model from `load_sp_model`.

    Returns:
        A function that takes lines, and lazily yields a list of pieces for each.
    """

    def pieces(lines: Iterable[str]) -> Iterator[list[str]]:
        for line in lines:
            yield sp_model.EncodeAsPieces(line)

    return pieces


def sentencepiece_numericalizer(
    sp_model: SentencePiece,
) -> Callable[[Iterable[str]], Iterator[list[int]]]:
    """Make a function that encodes lines as ids.

    Args:
        sp_model: A model from `load_sp_model`.

    Returns:
        A function that takes lines, and lazily yields a list of ids for each.
    """

    def ids(lines: Iterable[str]) -> Iterator[list[int]]:
        for line in lines:
            yield sp_model.EncodeAsIds(line)

    return ids


def _text_of(line: object) -> str:
    if isinstance(line, bytes):
        return line.decode(errors="replace")  # As sentencepiece itself reads broken UTF-8.
    if not isinstance(line, str):
        raise CompatRuntimeError(f"A line must be text, not {type(line).__name__}.")
    return line
