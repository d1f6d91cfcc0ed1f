"""A model's config: the files beside its tokenizer that transformers reads too.

Much of what they mean is not written in them, but is a default of the tokenizer class that they
name. `CLASSES` has those defaults, so that an export can state them and need no class.
"""

from __future__ import annotations

import json
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tokenloom.errors import TokenloomError, choose, require_unicode

SETTINGS_FILE = "tokenizer_config.json"
ROLES_FILE = "special_tokens_map.json"
TEMPLATE_FILE = "chat_template.jinja"
_OLD_TEMPLATE_FILE = "chat_template.json"
CONFIG_FILES = (SETTINGS_FILE, ROLES_FILE, TEMPLATE_FILE, _OLD_TEMPLATE_FILE)
TEMPLATES_FOLDER = "additional_chat_templates"
"""The folder of named chat templates, such as one for calling tools."""
ADDED_TOKENS_FILE = "added_tokens.json"
MODEL_FILE = "config.json"
"""These two are read, but do not travel with the tokenizer."""

OUR_KEY = "tokenloom"
"""The setting that says how to prepare text. transformers keeps it when it saves a tokenizer."""

GENERIC_CLASS = "PreTrainedTokenizerFast"
"""The class that takes `tokenizer.json` as it is. The others replace some of its steps."""

Config = Mapping[str, bytes]
"""The contents of the config files that came with a tokenizer, by their paths in its folder."""

START_TOKEN = "<|startoftext|>"
ROLES = {
    "start": ("bos_token", (START_TOKEN, "<|begin_of_text|>", "<|bos|>", "<s>", "<bos>", "[CLS]")),
    "pad": ("pad_token", ("<|pad|>", "[PAD]", "<pad>")),
    "end": ("eos_token", ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[SEP]")),
    "mask": ("mask_token", ("<|mask|>", "[MASK]", "<mask>")),
}
"""For each role of a token: its key in transformers' settings, and the usual tokens for it."""

CHAT_TEMPLATES = {
    "chatml": """\
{% for message in messages %}
    {% if message.tool_calls %}
        {{ raise_exception('ChatML has no place for tool calls') }}
    {% endif %}
    {{- '<|im_start|>' + message.role + '\\n' -}}
    {% if message.role == 'assistant' %}
        {% generation %}{{ message.content + '<|im_end|>' }}{% endgeneration %}
    {% else %}
        {{- message.content + '<|im_end|>' -}}
    {% endif %}
    {{- '\\n' -}}
{% endfor %}
{% if add_generation_prompt %}
    {{- '<|im_start|>assistant\\n' -}}
{% endif %}
"""
}
"""The chat templates that have a name."""
WITH_START_TOKEN = "{{- bos_token -}}\n"
"""What goes before a named template, for a tokenizer that is trained with a start token."""


@dataclass(frozen=True)
class TokenizerClass:
    """What one of transformers' tokenizer classes assumes where its settings are silent."""

    model_types: str
    """The values of `model_type` in `config.json` that imply the class, with spaces between."""
    roles: Mapping[str, str]
    """The token for each role, such as "bos"."""
    template: tuple[str, str] | None = None
    """The roles that go round one text and round a pair, if no `tokenizer.json` says."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    pieces: Literal["as they are", "fairseq", "never cut"] | None = None
    """How the class uses a SentencePiece model, if it can. See `formats/pretrained.py`."""
    is_needed: bool = False
    """Whether its models need its methods. Such a class must cut text as their files do."""

    @property
    def defaults(self) -> dict[str, Any]:
        return {f"{role}_token": token for role, token in self.roles.items()} | dict(self.settings)


_GPT2 = dict.fromkeys(["bos", "eos", "unk"], "<|endoftext|>")
_BERT = {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
_LLAMA = {"unk": "<unk>", "bos": "<s>", "eos": "</s>"}
_ROBERTA = _LLAMA | {"sep": "</s>", "cls": "<s>", "pad": "<pad>", "mask": "<mask>"}
_BERT_TEMPLATE = ("cls $A sep", "cls $A sep $B:1 sep:1")
_ROBERTA_TEMPLATE = ("cls $A sep", "cls $A sep sep $B sep")
_WITH_TYPES = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_WITHOUT_TYPES = {"model_input_names": ["input_ids", "attention_mask"]}
_DEBERTA = _BERT | {"bos": "[CLS]", "eos": "[SEP]"}
_LLAMA_SETTINGS = {"padding_side": "left", "add_bos_token": True}

CLASSES = {
    "Albert": TokenizerClass("albert", _DEBERTA | {"unk": "<unk>", "pad": "<pad>"}, _BERT_TEMPLATE),
    "Bart": TokenizerClass("bart", _ROBERTA, _ROBERTA_TEMPLATE),
    "Bert": TokenizerClass("bert convbert ernie mobilebert", _BERT, _BERT_TEMPLATE, _WITH_TYPES),
    "Camembert": TokenizerClass("camembert", _ROBERTA, _ROBERTA_TEMPLATE),
    "CodeGen": TokenizerClass("codegen", _GPT2),
    "Deberta": TokenizerClass("deberta", _DEBERTA, _BERT_TEMPLATE, _WITH_TYPES),
    "DebertaV2": TokenizerClass("deberta-v2", _DEBERTA, _BERT_TEMPLATE, _WITH_TYPES),
    "DistilBert": TokenizerClass("distilbert", _BERT, _BERT_TEMPLATE, _WITHOUT_TYPES),
    "Electra": TokenizerClass("electra", _BERT, _BERT_TEMPLATE, _WITH_TYPES),
    "Gemma": TokenizerClass(
        "gemma gemma2 gemma3 gemma3_text",
        {role: f"<{role}>" for role in ("unk", "bos", "eos", "pad")},
        settings=_LLAMA_SETTINGS | {"add_prefix_space": False},
        pieces="never cut",
    ),
    "GPT2": TokenizerClass("gpt2 gpt_neo gptj opt phi starcoder2", _GPT2),
    "GPTNeoX": TokenizerClass("gpt_neox mamba mpt olmo", _GPT2 | {"pad": "<|padding|>"}),
    "Llama": TokenizerClass(
        "llama mistral mixtral", _LLAMA, settings=_LLAMA_SETTINGS, pieces="never cut"
    ),
    "MPNet": TokenizerClass("mpnet", _ROBERTA | {"unk": "[UNK]"}, _ROBERTA_TEMPLATE),
    "Qwen2": TokenizerClass("qwen2 qwen3", dict.fromkeys(["unk", "eos", "pad"], "<|endoftext|>")),
    "Roberta": TokenizerClass("roberta longformer", _ROBERTA, _ROBERTA_TEMPLATE),
    "T5": TokenizerClass(
        "t5 mt5",
        {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
        ("$A eos", "$A eos $B eos"),
        {"extra_ids": 100},
        pieces="as they are",
    ),
    "Whisper": TokenizerClass("whisper", _GPT2, is_needed=True),
    "XLMRoberta": TokenizerClass("xlm-roberta", _ROBERTA, _ROBERTA_TEMPLATE, pieces="fairseq"),
}
"""The classes of transformers 5, by their names without "Tokenizer"."""


def is_config_file(name: str) -> bool:
    """Say whether a path is that of a file which travels with a tokenizer."""
    return name in CONFIG_FILES or bool(re.fullmatch(rf"{TEMPLATES_FOLDER}/[\w .-]+\.jinja", name))


def settings_of(config: Config) -> dict[str, Any]:
    """Give the settings that a config's files state. Without any, they are empty."""
    settings: dict[str, Any] = json.loads(config.get(SETTINGS_FILE, b"{}"))
    # transformers reads the older file of roles only if the settings predate their own list.
    if "added_tokens_decoder" not in settings:
        settings |= json.loads(config.get(ROLES_FILE, b"{}"))
    return settings


def with_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """Copy a config with other settings, which take the place of its file of roles too."""
    text = json.dumps(settings, ensure_ascii=False, indent=2) + "\n"
    others = {name: data for name, data in config.items() if name != ROLES_FILE}
    return others | {SETTINGS_FILE: text.encode()}


def class_of(settings: Mapping[str, Any]) -> TokenizerClass | None:
    """Look up the class that settings name, if it is one of `CLASSES`."""
    name = str(settings.get("tokenizer_class"))
    return CLASSES.get(name.removesuffix("Fast").removesuffix("Tokenizer"))


def class_name_for(model: Mapping[str, Any]) -> str | None:
    """Name the tokenizer class that a model's `config.json` names or implies."""
    implied = (
        f"{name}Tokenizer"
        for name, each in CLASSES.items()
        if model.get("model_type") in each.model_types.split()
    )
    return model.get("tokenizer_class") or next(implied, None)


def content_of(token: Any) -> str | None:
    """Give the text of a token as settings write it: a string, or an object with its flags."""
    content = token.get("content") if isinstance(token, dict) else token
    return content if isinstance(content, str) else None


def role_token(role: str, reserved: Container[str], config: Config) -> str | None:
    """Find the token with a role: the one that the config names, or else a usual one.

    >>> role_token("end", {"<s>", "</s>"}, {})
    '</s>'
    """
    key, usual = choose(ROLES, role, "role")
    named = content_of(settings_of(config).get(key))
    return next((token for token in (named, *usual) if token in reserved), None)


def role_tokens(reserved: Container[str], config: Config) -> dict[str, str]:
    """Give the token for each role by its key, such as `eos_token`, as a template sees them."""
    stated = settings_of(config)
    if known := class_of(stated):
        assumed = known.defaults
    elif "tokenizer_class" in stated:
        assumed = {}
    else:
        assumed = {key: role_token(role, reserved, {}) for role, (key, _) in ROLES.items()}
    named = {key: content_of(value) for key, value in (assumed | stated).items()}
    return {key: token for key, token in named.items() if token and key.endswith("_token")}


def chat_template_of(config: Config) -> str | None:
    """Give a config's default chat template. As in transformers, its own file comes first."""
    try:
        if TEMPLATE_FILE in config:
            return config[TEMPLATE_FILE].decode()
        template = settings_of(config).get("chat_template")
        template = template or json.loads(config.get(_OLD_TEMPLATE_FILE, b"{}")).get(
            "chat_template"
        )
        if isinstance(template, list):
            template = {each["name"]: each["template"] for each in template}.get("default")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise TokenloomError(f"The chat template's file is damaged: {error}.") from error
    return template if isinstance(template, str) else None


def template_source(name_or_source: str) -> str:
    """Look a chat template up by name. Anything that holds Jinja is a template already."""
    if not isinstance(name_or_source, str):
        raise TokenloomError(f"A chat template is a string, not a {type(name_or_source).__name__}.")
    require_unicode(name_or_source, "chat template")
    if re.search(r"\{[{%]", name_or_source):
        return name_or_source
    if source := CHAT_TEMPLATES.get(name_or_source.lower()):
        return source
    raise TokenloomError(
        f'There is no chat template "{name_or_source[:60]}". '
        f"Choose one of: {', '.join(CHAT_TEMPLATES)}; or give a Jinja template."
    )


def without_ids(config: Config) -> Config:
    """Drop a config's ids of added tokens, for when those ids move. The spec has them too."""
    settings = settings_of(config)
    return with_settings(config, settings) if settings.pop("added_tokens_decoder", None) else config
