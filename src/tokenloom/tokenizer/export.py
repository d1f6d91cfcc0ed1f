"""Exporting a tokenizer for another library, and verifying that the files give the same ids there.

Each export comes with a card: a README that says what the tokenizer is and how to use the files.
What is particular to each format is in `formats`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tokenloom.atomic import AnyPath
from tokenloom.corpus import Corpus
from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError, choose
from tokenloom.progress import stage
from tokenloom.tokenizer.data import TokenizerData
from tokenloom.tokenizer.formats import FORMATS, formats_for
from tokenloom.tokenizer.formats.format import Format
from tokenloom.tokenizer.ids import refuse_bad_texts
from tokenloom.tokenizer.origin import ID_MAP_FILE
from tokenloom.tokenizer.save import CARD_FILE, manifest_files, tokenizer_folder, write_files
from tokenloom.views.text import counted, format_metric

# Texts on which tokenizers and their converted files tend to disagree.
HARD_STRINGS = (
    # Whitespace
    "",
    " ",
    "\n",
    "    four spaces lead",
    "three trail   ",
    "wide    gaps  in   it",
    "\tif ready:\n\t\tgo( ) \n\n\n",
    "dos\r\nlines\r\n\r\nand a lone\rreturn",
    " \n \n  \t \n",
    "no\u00a0break\u2009thin\u3000wide\u200bzero",
    "line\u2028paragraph\u2029next\x85form\x0cvertical\x0b",
    # Control characters
    "nul\x00bell\x07end\x04escape\x1b[1mdelete\x7f",
    "\x1c\x1d\x1e\x1f",
    "\ufeffmark first, and\ufeffinside",
    "\u202eright to left\u202c \u2066isolated\u2069",
    # Markers and special tokens that tokenizers use themselves
    "<|endoftext|>",
    "before<|pad|>between <|mask|> after<|unk|>",
    "<|endof <| |> <|ENDOFTEXT|>",
    "[CLS] [MASK] [SEP] [PAD] [UNK] [NEXT]",
    "<s>start</s> <unk> <pad>",
    "<0x0A> and <0xFF>",
    "low\u2581block \u2581 \u2585",
    "Ġ Ċ ĉ Ã©",
    "## ##ing __init__ end</w> #version: 0.2",
    # Numbers and punctuation
    "7 42 512 4096 65536 1048576 18446744073709551615",
    "-8 +8 0.125 6.02e23 0xDEADBEEF 1,000,000 007",
    "٣١٤ ३१४ ３１４ ½ Ⅻ x²",
    "she'll've IT'S won't ’tis rock'n'roll",
    "==>>> ...!? ``quoted'' \"\\\" // /* */\n/",
    # Scripts
    "Ångström naïve façade",
    "A\u030angstro\u0308m nai\u0308ve",
    "\u0301starts with an accent, z\u0351\u036b\u0343\u0318",
    "İstanbul ıI ß ẞ ǅ ﬃ ＡＢＣ",
    "ΟΔΥΣΣΕΥΣ και ο αργαλειός",
    "Ткацкий станок",
    "نَوْل النسيج ונול",
    "करघे पर बुनाई, กี่ทอผ้า",
    "机で布を織ります。ｶﾀｶﾅ",
    "베틀 \u1107\u1166\u1110\u1173\u11af",
    "🧵 👩🏽\u200d🔧 🇬🇷🇯🇵 1\ufe0f\u20e3",
    "𠮷 𝔘 \ue000 \ufffd \U0010fffd",
    # Code
    "push rbp\nmov rbp rsp\nmov dword [ rbp - 20 ] edi\ncall 4198694\nret\n",
    "ldr x1, [sp, #24]\n\tb.ne .L7 // again",
    "mov $2,$0\nlpb $2\n  add $$1,-3\nlpe\n",
    '{"path": "C:\\\\new", "html": "<b>&amp;</b>", "cell": "=A1"}',
    # Length
    "w" * 1500,
    " " * 700 + "end",
    "9" * 301,
    "ab " * 700,
)

# A card is read away from the app and its explanations, so each label must explain itself.
METRIC_LABELS = {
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
    "rare_new_tokens": ("new tokens that occur twice or less in their corpus", ".1%"),
    "held_out_saving": ("tokens saved by extending", ".1%"),
}


@dataclass(frozen=True)
class Export:
    """The result of `Tokenizer.export`."""

    folder: Path
    files: tuple[str, ...]
    """The names of the files in the folder."""
    card: str = field(repr=False)
    """The Markdown of the folder's `README.md`."""
    verified: str
    """A sentence on how the files were verified."""
    limits: tuple[str, ...]
    """What users of the files should know about the format, as the card lists it."""


def export_tokenizer(
    tokenizer: TokenizerData,
    folder: AnyPath,
    *,
    format: str,
    verify_on: Iterable[str] | Corpus,
    overwrite: bool,
) -> Export:
    """Write and verify an export. `Tokenizer.export` describes the arguments."""
    chosen = choose(FORMATS, format, "format")
    if reason := chosen.refusal(tokenizer):
        raise _cannot_export(tokenizer, format, reason)
    if isinstance(verify_on, Corpus):
        verify_on = verify_on.texts()
    documents = [verify_on] if isinstance(verify_on, str) else list(verify_on)
    refuse_bad_texts(documents)
    # A token's own text finds a fault in any merge, however rare it is in documents.
    texts = [
        *HARD_STRINGS,
        *tokenizer.form.to_form(pl.Series(documents, dtype=pl.String)),
        *(token.bytes.decode(errors="ignore") for token in tokenizer.tokens),
    ]
    tried = counted(len(HARD_STRINGS), "hard string")
    if documents:
        tried += f", {counted(len(documents), 'document')}"
    verified = chosen.proof.format(
        texts=f"{tried} and the text of every token", libraries=chosen.libraries()
    )

    with tokenizer_folder(folder, overwrite=overwrite) as draft, stage("Verifying the export"):
        files = chosen.files(tokenizer)
        write_files(draft, files)
        try:
            limits = chosen.verify(tokenizer, draft, texts)
        except TokenloomError as error:
            raise _cannot_export(tokenizer, format, str(error)) from error
        if tokenizer.chat_template and not chosen.holds_chat_template:
            limits = [*limits, "The chat template is left out. The `huggingface` format holds it."]
        card = write_card(tokenizer, chosen, verified, limits)
        rest = manifest_files(tokenizer, format, files) | {CARD_FILE: card.encode()}
        write_files(draft, rest)
    return Export(Path(folder).expanduser(), (*sorted(files | rest),), card, verified, (*limits,))


def _cannot_export(tokenizer: TokenizerData, format: str, reason: str) -> TokenloomError:
    """Make the error for a refused export, which names the formats that would work."""
    others = [name for name in formats_for(tokenizer) if name != format]
    return TokenloomError(
        f"cannot be exported as {format}. {reason} Formats that can hold it: {', '.join(others)}.",
        place=tokenizer.name,
    )


# The card


def write_card(tokenizer: TokenizerData, format: Format, verified: str, limits: list[str]) -> str:
    """Compose the Markdown of an export's README."""
    example = tokenizer.form.to_form(
        pl.Series([domain_named(tokenizer.domain).card_example])
    ).item()
    snippets = [_with_example(snippet, example) for snippet in format.snippets(tokenizer)]
    metrics = _metric_rows(tokenizer)
    sections = [
        f"# {_code(tokenizer.name)}",
        f"Exported by tokenloom in the `{format.name}` format.",
        _bullet_list(_summary_rows(tokenizer)),
        *map(_escaped, tokenizer.facts.notes),
        *(["## Figures", _bullet_list(metrics)] if metrics else []),
        "## Input",
        _input_section(tokenizer),
        "## Loading",
        "Run this in the folder.",
        "\n\nOr:\n\n".join(f"```python\n{snippet}\n```" for snippet in snippets),
        "## Verified",
        verified,
        *(["## Limits", "\n".join(f"- {limit}" for limit in limits)] if limits else []),
    ]
    return "\n\n".join(sections) + "\n"


def _summary_rows(tokenizer: TokenizerData) -> list[tuple[str, str]]:
    metadata = tokenizer.facts
    reserved = [f"{_code(text)} {id}" for text, id in tokenizer.backend.reserved.items()]
    rows = {
        "algorithm": _code(metadata.algorithm),
        "domain": metadata.domain,
        "entries": f"{tokenizer.vocab_size:,}",
        "entries asked for": metadata.requested_size and f"{metadata.requested_size:,}",
        "boundaries": metadata.boundaries and _code(metadata.boundaries),
        "normalizer": metadata.normalizer,
        "most digits in a row": metadata.digits,
        "control and special tokens": ", ".join(reserved[:8]) + (", ..." if reserved[8:] else ""),
        "training tokens": metadata.token_counts and f"{sum(metadata.token_counts):,}",
        "corpus fingerprint": metadata.corpus_fingerprint and _code(metadata.corpus_fingerprint),
        "edited from": tokenizer.origin
        and f"{tokenizer.origin.vocab_size:,} entries; `{ID_MAP_FILE}` has each id's old ids",
    }
    return [(name, str(value)) for name, value in rows.items() if value]


def _metric_rows(tokenizer: TokenizerData) -> list[tuple[str, str]]:
    unit = domain_named(tokenizer.domain).unit
    rows = []
    for name, value in tokenizer.facts.metrics.items():
        label, number_format = METRIC_LABELS.get(name, (name, ",g"))
        rows.append((label.replace("{unit}", unit), _escaped(format_metric(value, number_format))))
    return rows


def _input_section(tokenizer: TokenizerData) -> str:
    """Describe how text must be prepared before the exported files encode it."""
    metadata, domain = tokenizer.facts, domain_named(tokenizer.domain)
    sentences = [domain.description]
    if metadata.notations:
        sentences.append(f"Its corpus was {_escaped('; '.join(metadata.notations))}.")
    if metadata.form:
        sentences.append(tokenizer.form.description)
    options = domain.options_in_effect(metadata.preparation)
    sentences += [
        option.description.format(getattr(metadata.preparation, option.keyword))
        for option in options
        if option.description
    ]
    if domain.prepares:
        sentences.append(
            "These files do not prepare text, and other spellings give poor tokens. "
            "In tokenloom, `tokenizer.prepare(text)` and `tokenloom encode` do it."
        )
    return " ".join(sentences)


def _with_example(snippet: str, example: str) -> str:
    """Insert `text = example` before a snippet's last line, which encodes `text`."""
    *setup, encoding = snippet.split("\n")
    return "\n".join([*setup, f"text = {example!r}", encoding])


def _bullet_list(rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"- {_escaped(name)}: {value}" for name, value in rows)


def _escaped(text: str) -> str:
    """Put text on one line, and escape what Markdown would read as markup."""
    return re.sub(r"([\\`*_<>\[\]$|~#&])", r"\\\1", " ".join(text.split()))


def _code(text: str) -> str:
    """Wrap any text in a Markdown code span, which shows it as it is on one line."""
    line = text.replace("\r", r"\r").replace("\n", r"\n")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
