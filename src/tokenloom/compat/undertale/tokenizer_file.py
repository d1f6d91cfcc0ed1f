"""Training, loading and saving Undertale's tokenizer file."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tokenloom.atomic import AnyPath
from tokenloom.compat.errors import CompatOverflowError, CompatValueError
from tokenloom.compat.undertale.counts import read_counts
from tokenloom.compat.undertale.paths import input_path, output_path, write
from tokenloom.progress import reported_to
from tokenloom.tokenizer.engine import compile_json
from tokenloom.tokenizer.formats.files import read_text
from tokenloom.tokenizer.formats.tokenizer_json import read_spec
from tokenloom.tokenizer.formats.undertale import SEQUENCE_LENGTH, drop_in_file
from tokenloom.tokenizer.formats.version_two import as_classic
from tokenloom.tokenizer.specs import as_json
from tokenloom.training.undertale import train_from_counts


class LoadedTokenizer:
    """tokenizers 1.0's encoder, which cannot be saved or pickled, with the text it came from."""

    def __init__(self, text: str, encoder: Any) -> None:
        self._text = text
        self._encoder = encoder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)

    def __reduce__(self) -> tuple[object, ...]:
        return _from_text, (self._text,)

    def to_str(self, pretty: bool = True) -> str:
        return self._text


def train_tokenizer(
    input: AnyPath,
    output: AnyPath,
    sequence_length: int = SEQUENCE_LENGTH,
    vocabulary_size: int = 4096,
    silent: bool = True,
) -> str:
    """From a counts file to a tokenizer file. The words come on top of `vocabulary_size`."""
    source = input_path(input)
    target = output_path(output, [source], suffix=".json")
    if min(sequence_length, vocabulary_size) < 0:
        raise CompatOverflowError("sequence_length and vocabulary_size cannot be negative.")
    if sequence_length == 0:
        raise CompatValueError("A sequence_length of 0 holds no token. Give 1 or more.")
    words, immediates = read_counts(source)
    with reported_to(lambda stage, share: None) if silent else nullcontext():
        tokenizer = train_from_counts(
            words["text"].to_list(), immediates, vocabulary_size=vocabulary_size
        )
    return write(target, drop_in_file(tokenizer, sequence_length))


def load(path: AnyPath) -> Any:
    """The encoder of the installed tokenizers, with the file's padding and truncation."""
    source = Path(path).expanduser()
    read_spec(source)  # Its errors name the file, and its limits protect the library.
    return _from_text(read_text(source))


def save(tokenizer: Any, path: AnyPath) -> None:
    """Write what `load` gave, or a `tokenizers.Tokenizer`, under exactly this name."""
    text = tokenizer.to_str(pretty=True)
    spec = json.loads(text)
    # tokenizers 1.0 writes a format that the version in Undertale cannot read.
    data = as_json(as_classic(spec)) if spec["version"] == "2.0" else text.encode()
    write(output_path(path), data)


def _from_text(text: str) -> Any:
    encoder = compile_json(text)
    return encoder if hasattr(encoder, "to_str") else LoadedTokenizer(text, encoder)
