"""Encoding a list of strings to integer arrays."""

from functools import partial
from typing import Any

import numpy as np

import tokenloom as tl
from benchmarks.inputs import BOUNDARIES, documents
from benchmarks.job import Check, Job, Work


def _checksum(arrays: Any) -> Check:
    return lambda: sum(int(ids.sum()) for ids in arrays)


def _ours(domain: str) -> Work:
    texts, tokenizer = documents(domain), tl.load_tokenizer(f"starter/{domain}")
    return lambda: _checksum(tokenizer.encode_batch(texts))


def _directly(domain: str) -> Work:
    import tokenizers

    from tokenloom.bundle import SAMPLE_DATA

    library: Any = tokenizers.Tokenizer
    texts = documents(domain)
    compiled = library.from_file(SAMPLE_DATA / "starter" / domain / "tokenizer.json").compile()
    return lambda: _checksum(
        [np.from_dlpack(one.ids_dlpack) for one in compiled.encode_batch(texts)]
    )


JOBS = [
    Job(
        f"encode {domain}",
        partial(_ours, domain),
        {"tokenizers 1.0": partial(_directly, domain)},
        must=1 / 1.25,
    )
    for domain in BOUNDARIES
]
