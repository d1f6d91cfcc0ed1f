"""What tokenloom knows about a tokenizer that the tokenizer's own file has no place for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tokenloom.domains.domain import Preparation

CONTROL_TOKENS = ("<|pad|>", "<|endoftext|>", "<|mask|>")
UNKNOWN_TOKEN = "<|unk|>"
MAX_VOCAB_SIZE = 2_000_000


@dataclass(frozen=True)
class Facts:
    """The contents of `tokenloom.json`."""

    name: str = "tokenizer"
    domain: str = "text"
    algorithm: str = "bpe"
    boundaries: str | None = None
    """A name or an expression."""
    form: str | None = None
    """The name of one of its domain's forms, if it was trained on that spelling."""
    preparation: Preparation = field(default_factory=Preparation)
    requested_size: int | None = None
    token_counts: tuple[int, ...] | None = field(default=None, repr=False)
    """By id, in the training text as encoded at this size."""
    figures: Mapping[str, float] = field(default_factory=dict)
    corpus_fingerprint: str | None = None
    notes: tuple[str, ...] = ()
    extended_from: int | None = None
    """The vocabulary size before `extend`."""
