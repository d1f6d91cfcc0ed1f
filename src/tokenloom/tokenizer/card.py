"""The card that goes with an export: what the tokenizer is, and how to use the files."""

import re

from tokenloom.domains import domain_named
from tokenloom.tokenizer.formats.format import Format
from tokenloom.tokenizer.tokenizer import Tokenizer
from tokenloom.views.wording import figure_text

# A card is read away from the app and its explanations, so each label must explain itself.
FIGURES = {
    "tokens": ("tokens in the held-out text", ",.0f"),
    "bytes_per_token": ("bytes per token", ".2f"),
    "tokens_per_unit": ("tokens per {unit}", ".2f"),
    "well_trained": ("learned tokens seen 100 times or more in training", ".1%"),
    "round_trip": ("documents that decode to exactly themselves", ".1%"),
    "unknown_rate": ("tokens that are the unknown token", ".1%"),
    "split_characters": ("characters that are split over several tokens", ".1%"),
    "operand_edges": ("token edges that cut no mnemonic, register or number", ".1%"),
    "vocabulary_used": ("entries that the held-out text uses", ".1%"),
    "renyi_efficiency": ("Rényi efficiency, 1 if all tokens are equally common", ".3f"),
    "added_tokens": ("tokens added by extending", ",.0f"),
    "held_out_saving": ("tokens saved by extending", ".1%"),
}


def write_card(tokenizer: Tokenizer, format: Format, verified: str, limits: list[str]) -> str:
    example = tokenizer.prepare(domain_named(tokenizer.domain).example)
    snippets = [_with_text(snippet, example) for snippet in format.snippets(tokenizer)]
    figures = _figures(tokenizer)
    sections = [
        f"# {_code(tokenizer.name)}",
        f"Exported by tokenloom in the `{format.name}` format.",
        _listed(_description(tokenizer)),
        *map(_escaped, tokenizer.facts.notes),
        *(["## Figures", _listed(figures)] if figures else []),
        "## Input",
        _input(tokenizer),
        "## Loading",
        "Run this in the folder.",
        "\n\nOr:\n\n".join(f"```python\n{snippet}\n```" for snippet in snippets),
        "## Verified",
        verified,
        *(["## Limits", "\n".join(f"- {limit}" for limit in limits)] if limits else []),
    ]
    return "\n\n".join(sections) + "\n"


def _description(tokenizer: Tokenizer) -> list[tuple[str, str]]:
    facts = tokenizer.facts
    reserved = [f"{_code(text)} {id}" for text, id in tokenizer.model.reserved.items()]
    rows = {
        "algorithm": _code(facts.algorithm),
        "domain": facts.domain,
        "entries": f"{tokenizer.vocab_size:,}",
        "entries asked for": facts.requested_size and f"{facts.requested_size:,}",
        "boundaries": facts.boundaries and _code(facts.boundaries),
        "control and special tokens": ", ".join(reserved[:8]) + (", ..." if reserved[8:] else ""),
        "training tokens": facts.token_counts and f"{sum(facts.token_counts):,}",
        "corpus fingerprint": facts.corpus_fingerprint and _code(facts.corpus_fingerprint),
        "extended from": facts.extended_from
        and f"{facts.extended_from:,} entries; `new_tokens.json` has each new id's old ids",
    }
    return [(name, str(value)) for name, value in rows.items() if value]


def _figures(tokenizer: Tokenizer) -> list[tuple[str, str]]:
    unit = domain_named(tokenizer.domain).unit
    rows = []
    for name, value in tokenizer.facts.figures.items():
        label, number_format = FIGURES.get(name, (name, ",g"))
        rows.append((label.replace("{unit}", unit), _escaped(figure_text(value, number_format))))
    return rows


def _input(tokenizer: Tokenizer) -> str:
    facts, domain = tokenizer.facts, domain_named(tokenizer.domain)
    sentences = [domain.description]
    if facts.form:
        sentences.append(domain.forms[facts.form].description)
    if facts.preparation.mask_addresses:
        sentences.append("Addresses are replaced by `ADDR`.")
    if domain.is_code:
        sentences.append(
            "These files do not prepare text, and other spellings give poor tokens. "
            "In tokenloom, `tokenizer.prepare(text)` and `tokenloom encode` do it."
        )
    return " ".join(sentences)


def _with_text(snippet: str, example: str) -> str:
    *setup, encoding = snippet.split("\n")
    return "\n".join([*setup, f"text = {example!r}", encoding])


def _listed(rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"- {_escaped(name)}: {value}" for name, value in rows)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]$|~#&])", r"\\\1", " ".join(text.split()))


def _code(text: str) -> str:
    """Markdown that shows any text as it is, on one line."""
    line = text.replace("\r", r"\r").replace("\n", r"\n")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
