"""The sample corpora, which need no download.

Each domain has a small bundled sample. Larger ones are made from the installed Python and NumPy.
"""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tokenloom.domains import DOMAINS
from tokenloom.domains.domain import Domain

PREFIX = "sample/"


@dataclass(frozen=True)
class Sample:
    """A corpus that `read_corpus` knows as `sample/NAME`."""

    name: str
    title: str
    summary: str
    files: Callable[[], Sequence[Path | BinaryIO]]
    is_small: bool = False
    """Whether the sample reads so quickly that the app need not start a job for it."""


def samples() -> dict[str, Sample]:
    """List the samples by name: one for each domain, and then the larger ones."""
    own = [_sample_of(DOMAINS[name]) for name in sorted(DOMAINS)]
    return {sample.name: sample for sample in (*own, *_FROM_PYTHON)}


def sample_named(source: object) -> Sample | None:
    """Find the sample that `source` names, unless a real file or folder has that path."""
    if not isinstance(source, str) or not source.startswith(PREFIX) or os.path.exists(source):  # noqa: PTH110
        return None
    return samples().get(source.removeprefix(PREFIX))


def _sample_of(domain: Domain) -> Sample:
    title = f"{domain.title} sample"
    return Sample(domain.name, title, domain.sample_summary, lambda: [domain.sample], is_small=True)


def _pydoc_topics() -> list[BinaryIO]:
    from pydoc_data.topics import topics  # Large, and only this sample needs it.

    files: list[BinaryIO] = []
    for topic, text in sorted(topics.items()):
        files.append(file := io.BytesIO(text.encode()))
        file.name = f"{topic}.txt"
    return files


def _numpy_modules() -> list[Path]:
    files = Path(np.__file__).parent.rglob("*")
    return sorted(file for file in files if file.suffix in (".so", ".pyd"))


_FROM_PYTHON = (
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
