"""What tokenloom knows about a tokenizer that the tokenizer's own file has no place for."""

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from tokenloom.domains.domain import Preparation
from tokenloom.errors import choose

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
    requested_size: int | None = None
    token_counts: tuple[int, ...] | None = field(default=None, repr=False)
    """By id, in the training text as encoded at this size."""
    figures: Mapping[str, float] = field(default_factory=dict)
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
