"""Health checks for any tokenizer. A new one is one entry in `CHECKS`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, NamedTuple
from unicodedata import normalize

import polars as pl

from tokenloom.corpus import SAMPLES, Corpus
from tokenloom.errors import TokenloomError
from tokenloom.experiments.findings import Finding, Findings
from tokenloom.experiments.reachability import unreachable_tokens
from tokenloom.experiments.trial import Trial, characters_of, try_on
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.hard_strings import HARD_STRINGS

_CONTEXT = 20
_ESCAPED_CONTEXT = 3
_EXAMPLES = 5


class Fault(NamedTuple):
    message: str
    example: str
    loses_text: bool


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    find: Callable[[Tokenizer, Trial], Fault | None]


def check(
    tokenizer: Tokenizer, corpus: Corpus | None = None, *, executor: Executor | None = None
) -> Findings:
    """Try a tokenizer on a corpus or, without one, on strings that often go wrong.

    >>> from tokenloom import train
    >>> letters = train(Corpus.from_texts(["warp"]), vocab_size=100, algorithm="char")
    >>> [finding.example for finding in check(letters, Corpus.from_texts(["wasp"]))]
    ["'wasp' comes back as 'wa<|unk|>p'", "'s' becomes <|unk|>"]
    """
    if not isinstance(tokenizer, Tokenizer) or not isinstance(corpus, Corpus | None):
        raise TokenloomError(
            "check takes a Tokenizer and a Corpus. Get them with load_tokenizer and read_corpus."
        )
    if corpus is not None:
        checked_on = corpus.name
    elif tokenizer.facts.form:
        # A form is a spelling of one domain, so other strings would prove nothing.
        corpus, checked_on = SAMPLES[tokenizer.domain].read(), f"the {tokenizer.domain} sample"
    else:
        corpus, checked_on = Corpus.from_texts(HARD_STRINGS), "strings that often go wrong"
    trial = try_on(tokenizer, corpus, executor)
    faults = {entry: entry.find(tokenizer, trial) for entry in CHECKS.values()}
    return Findings(
        tokenizer.name,
        checked_on,
        found=tuple(Finding(e.name, e.title, *fault) for e, fault in faults.items() if fault),
        passed=tuple(entry.title for entry, fault in faults.items() if not fault),
    )


def _round_trip(tokenizer: Tokenizer, trial: Trial) -> Fault | None:
    if (text := trial.shortest_changed) is None:
        return None
    back = tokenizer.restore(tokenizer.decode(tokenizer.encode_documents(pl.Series([text]))[0]))
    at = len(commonprefix([text, back]))  # noqa: RUF071 - These are texts, not paths.
    # Two spellings of the same letters look alike unless they are escaped.
    look_alike = normalize("NFC", text) == normalize("NFC", back)
    show, context = (ascii, _ESCAPED_CONTEXT) if look_alike else (repr, _CONTEXT)
    near = slice(max(at - context, 0), at + context)
    return Fault(
        f"{trial.changed:,} of {trial.documents:,} documents do not decode to what was encoded.",
        f"{show(text[near])} comes back as {show(back[near])}",
        loses_text=True,
    )


def _dropped(tokenizer: Tokenizer, trial: Trial) -> Fault | None:
    seen = _as_seen(tokenizer, trial.characters)
    dropped = [character for character, normal in seen.items() if not normal]
    if not dropped:
        return None
    return Fault(
        f"Some characters get no token and vanish unnoticed ({len(dropped):,} different).",
        ", ".join(f"{each!r} (U+{ord(each[0]):04X})" for each in dropped[:_EXAMPLES]),
        loses_text=True,
    )


def _unknown(tokenizer: Tokenizer, trial: Trial) -> Fault | None:
    text, unknown = trial.shortest_with_unknown, tokenizer.unknown_id
    if text is None or unknown is None:
        return None
    pieces = tokenizer.split(text, plain=True).pieces
    lost = next((piece.text for piece in pieces if unknown in piece.ids), text)
    return Fault(
        f"The unknown token replaces text in {trial.unknown_tokens:,} places.",
        f"{lost[: 2 * _CONTEXT]!r} becomes {tokenizer.tokens[unknown].stored}",
        loses_text=True,
    )


def _normalisation(tokenizer: Tokenizer, trial: Trial) -> Fault | None:
    elsewhere = characters_of(pl.Series(HARD_STRINGS))
    for characters, message, loses_text in (
        (trial.characters, "Text is changed before it is encoded.", True),
        (
            elsewhere,
            "Some text would be changed before encoding, though none that was checked.",
            False,
        ),
    ):
        seen = _as_seen(tokenizer, characters)
        changed = [(old, new) for old, new in seen.items() if new not in ("", old)]
        if changed:
            # Escaped, since the two spellings of an accented letter look the same.
            examples = (f"{old!a} becomes {new!a}" for old, new in changed[:_EXAMPLES])
            return Fault(message, ", ".join(examples), loses_text)
    return None


def _as_seen(tokenizer: Tokenizer, characters: Iterable[str]) -> dict[str, str]:
    """What the vocabulary gets to see of each character. Readable ones come first."""
    ordered = sorted(characters, key=lambda each: (not each.isprintable(), each))
    seen = (data.decode(errors="replace") for data in tokenizer.model.normalize(ordered))
    return dict(zip(ordered, seen, strict=True))


def _unreachable(tokenizer: Tokenizer, trial: Trial) -> Fault | None:
    if not (tokens := unreachable_tokens(tokenizer, trial.produced)):
        return None
    return Fault(
        f"{len(tokens):,} of {tokenizer.vocab_size:,} tokens never came out, even of their own "
        "text. A model would not learn their embeddings.",
        ", ".join(f"{token.text!r} (id {token.id})" for token in tokens[:_EXAMPLES]),
        loses_text=False,
    )


def _truncation(tokenizer: Tokenizer, trial: Trial) -> Fault | None:
    if not (stored := _stored(tokenizer, "truncation")):
        return None
    limit, longest = stored["max_length"], max(trial.lengths, default=0)
    cut = sum(documents for length, documents in trial.lengths.items() if length > limit)
    return Fault(
        f"The file tells Hugging Face's tokenizers to cut every text at {limit:,} tokens, "
        f"without notice. That cuts {cut:,} of {trial.documents:,} documents.",
        f"a text of {max(longest, limit + 1):,} tokens keeps {limit:,}",
        loses_text=cut > 0,
    )


def _padding(tokenizer: Tokenizer, _: Trial) -> Fault | None:
    if not (stored := _stored(tokenizer, "padding")):
        return None
    strategy = stored["strategy"]
    length = f"{strategy['Fixed']:,}" if "Fixed" in strategy else "the batch's greatest number of"
    return Fault(
        "The file tells Hugging Face's tokenizers to pad every text, so counts of its ids are "
        "too high.",
        f"a text of 1 token is filled with {stored['pad_token']} up to {length} tokens",
        loses_text=False,
    )


def _stored(tokenizer: Tokenizer, setting: str) -> Any:
    return None if tokenizer.model.sentencepiece else tokenizer.spec.get(setting)


CHECKS = {
    entry.name: entry
    for entry in (
        Check("round_trip", "Round trip", _round_trip),
        Check("dropped", "Dropped characters", _dropped),
        Check("unknown", "Unknown text", _unknown),
        Check("normalisation", "Normalisation", _normalisation),
        Check("unreachable", "Unreachable tokens", _unreachable),
        Check("truncation", "Stored truncation", _truncation),
        Check("padding", "Stored padding", _padding),
    )
}
