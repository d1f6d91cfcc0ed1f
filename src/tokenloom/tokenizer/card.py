"""The card that goes with an export: what the tokenizer is, and how to use the files."""

import re

from tokenloom.tokenizer.formats.format import Format
from tokenloom.tokenizer.tokenizer import Tokenizer

_EXAMPLES = {
    "assembly": "push rbp\nmov rbp rsp\nret\n",
    "loda": "mov $1,$0\nadd $0,1\n",
    "text": "The shuttle carries the weft.",
}
_INPUTS = {
    "assembly": (
        "It was trained on prepared assembly: an instruction a line, in lower case, with numbers "
        "in decimal, no commas or labels, and single spaces between words."
    ),
    "loda": (
        "It was trained on prepared LODA programs: an operation a line as LODA prints it, "
        "with no comments, indentation or nops."
    ),
    "text": "Text goes in as it is.",
}
_FORMS = {
    "undertale": "The line ends are then spelled as `[NEXT]` between instructions.",
    "triples": "Each operation is then spelled as three words.",
}


def write_card(tokenizer: Tokenizer, format: Format, verified: str, limits: list[str]) -> str:
    example = tokenizer.prepare(_EXAMPLES.get(tokenizer.domain, ""))
    snippets = [_with_text(snippet, example) for snippet in format.snippets(tokenizer)]
    figures = [(name.replace("_", " "), _number(v)) for name, v in tokenizer.facts.figures.items()]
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


def _input(tokenizer: Tokenizer) -> str:
    facts = tokenizer.facts
    sentences = [_INPUTS.get(facts.domain), _FORMS.get(facts.form or "")]
    if facts.preparation.mask_addresses:
        sentences.append("Addresses are replaced by `ADDR`.")
    if facts.domain != "text":
        sentences.append(
            "These files do not prepare text, and other spellings give poor tokens. "
            "In tokenloom, `tokenizer.prepare(text)` and `tokenloom encode` do it."
        )
    return " ".join(filter(None, sentences))


def _with_text(snippet: str, example: str) -> str:
    *setup, encoding = snippet.split("\n")
    return "\n".join([*setup, f"text = {example!r}", encoding])


def _listed(rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"- {_escaped(name)}: {value}" for name, value in rows)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]$|~#&])", r"\\\1", " ".join(text.split()))


def _number(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() or value >= 1000 else f"{value:.4g}"


def _code(text: str) -> str:
    """Markdown that shows any text as it is, on one line."""
    line = text.replace("\r", r"\r").replace("\n", r"\n")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
