"""Counts files: how often each word, and each immediate, occurs."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from tokenloom.atomic import AnyPath
from tokenloom.compat.errors import CompatJSONError, CompatKeyError, CompatValueError
from tokenloom.compat.undertale.dataset import REQUIRED_COLUMNS, Dataset
from tokenloom.compat.undertale.paths import input_path, output_path, write
from tokenloom.corpus import Corpus
from tokenloom.training.undertale import count_words

Counts = tuple[Mapping[str, int], Mapping[str, int]]
"""Of the words, and of the immediates."""

_KEYS = ("tokens", "immediates")


def preprocess_tokens(input: AnyPath, output: AnyPath) -> str:
    """Count the words of a dataset. Gives the absolute path of the counts file."""
    source = input_path(input)
    target = output_path(output, [source], suffix=".json")
    batches = Dataset(source).batches(list(REQUIRED_COLUMNS))
    corpora = (Corpus.from_texts(batch["disassembly"].to_pylist()) for batch in batches)
    return _write_total(map(count_words, corpora), target)


def merge_preprocessed_tokens(inputs: Iterable[AnyPath], output: AnyPath) -> str:
    """Add counts files up. A file that is listed twice counts twice."""
    if isinstance(inputs, str):
        raise CompatValueError("inputs must be a list of paths. Put the one path in a list.")
    sources = [input_path(path) for path in inputs]
    return _write_total(map(read_counts, sources), output_path(output, sources, suffix=".json"))


def read_counts(path: Path) -> Counts:
    try:
        saved = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise CompatJSONError(f"{path} is not JSON: {error.msg}", error.doc, error.pos) from error
    except (OSError, UnicodeDecodeError) as error:
        raise CompatJSONError(f"{path} is not a JSON file", "", 0) from error
    for key in _KEYS:
        if not isinstance(saved, dict) or not isinstance(saved.get(key), dict):
            raise CompatKeyError(f'{path} has no "{key}". Make it with preprocess_tokens.')
        if not all(isinstance(count, int) and count >= 0 for count in saved[key].values()):
            raise CompatValueError(f'"{key}" in {path} holds something other than counts.')
    return saved["tokens"], saved["immediates"]


def _write_total(parts: Iterable[Counts], target: Path) -> str:
    totals: dict[str, Counter[str]] = {key: Counter() for key in _KEYS}
    for part in parts:
        for key, counts in zip(_KEYS, part, strict=True):
            totals[key].update(counts)
    return write(target, json.dumps(totals).encode())
