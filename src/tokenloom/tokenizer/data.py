"""What a tokenizer consists of: its backend, its metadata, and any config that came with it.

The files that save, export, split and draw a tokenizer all take `TokenizerData`. `Tokenizer` adds
the methods that call those files, and so comes after them.
"""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from tokenloom.domains import domain_named
from tokenloom.domains.domain import PREPARED_FORM, Form, Preparation
from tokenloom.errors import choose
from tokenloom.tokenizer.backends import Backend, Tokens
from tokenloom.tokenizer.backends.resized import ResizedBackend
from tokenloom.tokenizer.ids import Ids
from tokenloom.tokenizer.merges import Merges
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

CONTROL_TOKENS = ("<|pad|>", "<|endoftext|>", "<|mask|>")
UNKNOWN_TOKEN = "<|unk|>"
MAX_VOCAB_SIZE = 2_000_000


@dataclass(frozen=True)
class Metadata:
    """The contents of `tokenloom.json`."""

    name: str = "tokenizer"
    domain: str = "text"
    algorithm: str = "bpe"
    boundaries: str | None = None
    """A name or an expression."""
    form: str | None = None
    """The name of one of its domain's forms, if it was trained on that spelling."""
    preparation: Preparation = field(default_factory=Preparation)
    knows_preparation: bool = False
    """Whether that is how its training text was prepared. Other people's files do not say."""
    requested_size: int | None = None
    token_counts: tuple[int, ...] | None = field(default=None, repr=False)
    """By id, in the training text as encoded at this size."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Those measured on held-out text, by name."""
    corpus_fingerprint: str | None = None
    notes: tuple[str, ...] = ()
    extended_from: int | None = None
    """The vocabulary size before `extend`."""


Config = Mapping[str, bytes]

SETTINGS_FILE = "tokenizer_config.json"
CONFIG_FILES = (
    SETTINGS_FILE,
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
)

ROLES = {
    "pad": ("pad_token", ("<|pad|>", "[PAD]", "<pad>")),
    "end": ("eos_token", ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[SEP]")),
    "mask": ("mask_token", ("<|mask|>", "[MASK]", "<mask>")),
}
"""Each role's name in transformers, and its usual spellings."""


def settings_of(config: Config) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(config.get(SETTINGS_FILE, b"{}"))
    return settings


def role_token(role: str, reserved: Container[str], config: Config) -> str | None:
    """The token that the config gives this role, or else one with a usual spelling.

    >>> role_token("end", {"<s>", "</s>"}, {})
    '</s>'
    """
    key, spellings = choose(ROLES, role, "role")
    named = settings_of(config).get(key)
    named = named.get("content") if isinstance(named, dict) else named
    return next((token for token in (named, *spellings) if token in reserved), None)


def without_ids(config: Config) -> Config:
    """The config for a vocabulary whose added tokens have moved. Their ids are in the spec too."""
    settings = settings_of(config)
    if not settings.pop("added_tokens_decoder", None):
        return config
    return {**config, SETTINGS_FILE: json.dumps(settings, ensure_ascii=False, indent=2).encode()}


@dataclass(frozen=True, eq=False, repr=False)
class TokenizerData:
    """A tokenizer's parts, and what can be read off them."""

    backend: Backend
    facts: Metadata = field(default_factory=Metadata)
    config: Config = field(default_factory=dict)
    """The files that came with another model's tokenizer, such as its chat template."""

    def with_facts(self, **changes: Any) -> Self:
        """Give a copy with some fields of its metadata changed."""
        return replace(self, facts=replace(self.facts, **changes))

    @property
    def pipeline(self) -> Pipeline:
        """Its normalizers, pre-tokenizers and added tokens."""
        return self.backend.pipeline

    @property
    def form(self) -> Form:
        """The notation in which it reads prepared text."""
        form = self.facts.form
        return domain_named(self.domain).form_named(form) if form else PREPARED_FORM

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def domain(self) -> str:
        return self.facts.domain

    @property
    def vocab_size(self) -> int:
        return self.backend.size

    @property
    def spec(self) -> Spec:
        """Its `tokenizer.json`, not to be changed. A SentencePiece model is converted."""
        return self.backend.spec

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.backend)

    @property
    def is_byte_level_bpe(self) -> bool:
        return self.backend.is_byte_level_bpe

    @property
    def merges(self) -> Merges:
        """The two parts of each merged token, best merge first. Empty unless it is a BPE."""
        return self.backend.merges

    @property
    def unknown_id(self) -> int | None:
        return self.backend.unknown_id

    @property
    def special_ids(self) -> frozenset[int]:
        """The ids of its control, special and unknown tokens."""
        return frozenset(self.backend.reserved.values())

    @property
    def resizable_range(self) -> range | None:
        """The sizes that `resize` can give, if any."""
        droppable = len(self.backend.droppable)
        if not droppable and not isinstance(self.backend, ResizedBackend):
            return None
        return range(self.vocab_size - droppable, self.vocab_size + 1)

    def role_id(self, role: Literal["pad", "end", "mask"]) -> int | None:
        token = role_token(role, self.backend.reserved, self.config)
        return None if token is None else self.backend.reserved[token]

    def vocabulary(self) -> pd.DataFrame:
        """A row for each token. `length` is in bytes; `count` is missing unless we trained it."""
        import pandas as pd

        tokens = list(self.tokens)
        columns = {
            "id": range(len(tokens)),
            "text": [token.text for token in tokens],
            "stored": [token.stored for token in tokens],
            "length": [len(token.bytes) for token in tokens],
            "count": pd.Series(self.facts.token_counts, range(len(tokens)), dtype="Int64"),
            "kind": [token.kind for token in tokens],
        }
        return pd.DataFrame(columns)

    def decode_documents(self, encoded: Iterable[Ids]) -> list[str]:
        """Turn rows of valid ids back into prepared documents."""
        return list(map(self.form.from_form, map(self.backend.decode, encoded)))

    def round_trips(self, documents: Iterable[str], encoded: Iterable[Ids]) -> list[bool]:
        """Say for each prepared document whether its ids decode to exactly it."""
        decoded = self.decode_documents(encoded)
        return [back == document for back, document in zip(decoded, documents, strict=True)]
