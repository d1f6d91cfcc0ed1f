"""Names for an experiment's tokenizers, which are also the names of their folders."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import count

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST = 60


def safe_name(label: str, taken: Collection[str] = ()) -> str:
    """A folder name on every system, which differs from those taken by more than letter case.

    >>> safe_name("openai-community/gpt2"), safe_name("../.."), safe_name("NUL")
    ('openai-community-gpt2', 'tokenizer', '_NUL')
    >>> safe_name("BPE-512", taken=["bpe-512"])
    'BPE-512-2'
    """
    stem = re.sub(r"[^\w.-]+", "-", label, flags=re.ASCII)[:_LONGEST].strip(".-") or "tokenizer"
    if _WINDOWS_DEVICE.match(stem):
        stem = f"_{stem}"
    used = {name.lower() for name in taken}
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in candidates if name.lower() not in used)
