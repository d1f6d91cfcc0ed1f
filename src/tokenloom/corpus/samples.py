"""Corpora that need no download: our small ones, and larger ones that Python brings along."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from tokenloom.bundle import SAMPLE_DATA

if TYPE_CHECKING:
    from tokenloom.corpus.corpus import Corpus

PREFIX = "sample/"


@dataclass(frozen=True)
class Sample:
    name: str
    title: str
    summary: str
    files: Callable[[], Sequence[Path | BinaryIO]]

    def read(self) -> Corpus:
        from tokenloom.corpus.read import read_corpus

        return read_corpus(PREFIX + self.name)


def _bundled(name: str, title: str, summary: str) -> Sample:
    return Sample(name, title, summary, lambda: [SAMPLE_DATA / name])


def _pydoc_topics() -> list[BinaryIO]:
    from pydoc_data.topics import topics

    files: list[BinaryIO] = []
    for topic, text in sorted(topics.items()):
        files.append(file := io.BytesIO(text.encode()))
        file.name = f"{topic}.txt"
    return files


def _numpy_modules() -> list[Path]:
    import numpy

    files = Path(numpy.__file__).parent.rglob("*")
    return sorted(file for file in files if file.suffix in (".so", ".pyd"))


SAMPLES = {
    sample.name: sample
    for sample in (
        _bundled("assembly", "Assembly sample", "Six C programs, compiled for x86-64 and AArch64."),
        _bundled("loda", "LODA sample", "Short programs for well-known integer sequences."),
        _bundled("text", "Text sample", "One short text in ten languages."),
        Sample(
            "numpy",
            "NumPy's machine code",
            "The compiled modules of the installed NumPy.",
            _numpy_modules,
        ),
        Sample(
            "pydoc",
            "Python's help topics",
            "The language reference that comes with Python.",
            _pydoc_topics,
        ),
    )
}


def sample_named(source: object) -> Sample | None:
    """The sample that `source` names, unless the user has something of their own at that path."""
    if not isinstance(source, str) or not source.startswith(PREFIX) or os.path.exists(source):  # noqa: PTH110
        return None
    return SAMPLES.get(source.removeprefix(PREFIX))
