"""The files that go with a tokenizer in transformers, and the roles of its control tokens."""

import json
from collections.abc import Container, Mapping
from typing import Any

from tokenloom.errors import choose

Config = Mapping[str, bytes]

SETTINGS = "tokenizer_config.json"
CONFIG_FILES = (SETTINGS, "special_tokens_map.json", "chat_template.jinja", "chat_template.json")

ROLES = {
    "pad": ("pad_token", ("<|pad|>", "[PAD]", "<pad>")),
    "end": ("eos_token", ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[SEP]")),
    "mask": ("mask_token", ("<|mask|>", "[MASK]", "<mask>")),
}
"""Each role's name in transformers, and its usual spellings."""


def settings_of(config: Config) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(config.get(SETTINGS, b"{}"))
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
    return {**config, SETTINGS: json.dumps(settings, ensure_ascii=False, indent=2).encode()}
