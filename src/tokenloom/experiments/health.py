"""`check`: the health checks, which look for lost text and other faults in a tokenizer.

The corpus is encoded and decoded once, into `EncodingStats`. Each check is then a function of the
tokenizer and those stats, and a new one is one entry in `CHECKS`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from os.path import commonprefix
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from tokenloom.corpus import Corpus
from tokenloom.corpus.read import read_corpus
from tokenloom.corpus.samples import samples
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.export import HARD_STRINGS
from tokenloom.tokenizer.pipeline import normalizing
from tokenloom.tokenizer.reach import unreachable_tokens
from tokenloom.views.html import DisplayTable, card, escape_controls

_CONTEXT = 20
"""How many characters an example shows on each side of a difference."""
_ESCAPED_CONTEXT = 3
"""How many it shows where characters are written as escapes, which are longer."""
_MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Finding:
    """One fault that a check found, with an example."""

    check: str
    """The check's name in `CHECKS`."""
    title: str
    message: str
    example: str
    loses_text: bool
    """Whether some of the text that was checked is lost in this way."""


@dataclass(frozen=True)
class Findings:
    """The result of `check`. Iterating over it gives each `Finding`."""

    tokenizer_name: str
    checked_on: str
    """The text that was checked: the corpus's name, or a phrase."""
    found: tuple[Finding, ...]
    passed: tuple[str, ...]
    """The titles of the checks that found nothing."""

    @property
    def loses_text(self) -> bool:
        return any(finding.loses_text for finding in self.found)

    @property
    def summary(self) -> str:
        verdict = "loses text" if self.loses_text else "loses no text"
        return f"{self.tokenizer_name} {verdict} on {self.checked_on}."

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    def __str__(self) -> str:
        lines = [self.summary, ""]
        for finding in self.found:
            lines.append(f"{_verdict(finding):<6}{finding.title}: {finding.message}")
            lines.append(f"{'':<6}Example: {finding.example}")
        lines += [f"{'ok':<6}{title}" for title in self.passed]
        return escape_controls("\n".join(lines))

    def _repr_html_(self) -> str:
        rows = [(_verdict(each), each.title, each.message, each.example) for each in self.found]
        rows += [("ok", title, "", "") for title in self.passed]
        table = DisplayTable(("Result", "Check", "Finding", "Example"), rows)
        return card(
            self.tokenizer_name, {}, kind="Health checks", notes=[self.summary], table=table
        )


def _verdict(finding: Finding) -> str:
    return "LOSS" if finding.loses_text else "note"


class Fault(NamedTuple):
    """What a check's function reports: the last three fields of a `Finding`."""

    message: str
    example: str
    loses_text: bool


@dataclass(frozen=True)
class Check:
    """One health check. `find` gives the fault, or `None` if the tokenizer passes."""

    name: str
    title: str
    find: Callable[[Tokenizer, EncodingStats], Fault | None]


def check(
    tokenizer: Tokenizer, corpus: Corpus | None = None, *, executor: Executor | None = None
) -> Findings:
    """Run the health checks, which look for lost text and other faults in a tokenizer.

    Args:
        tokenizer: The tokenizer to check.
        corpus: The documents to check it on. By default strings that often go wrong or, for a
            tokenizer that reads a domain's special form such as `triples`, that domain's sample.
        executor: Where the shards are encoded. By default a thread for each core.

    Returns:
        The findings, each with an example. Their `loses_text` says whether any text was lost.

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
        # A form can only write one domain's text, so other strings would prove nothing.
        corpus, checked_on = (
            read_corpus(samples()[tokenizer.domain].files()),
            f"the {tokenizer.domain} sample",
        )
    else:
        corpus, checked_on = Corpus.from_texts(HARD_STRINGS), "strings that often go wrong"
    stats = replace(_encoding_stats(tokenizer, corpus, executor), notations=corpus.notations)
    faults = {entry: entry.find(tokenizer, stats) for entry in CHECKS.values()}
    return Findings(
        tokenizer.name,
        checked_on,
        found=tuple(
            Finding(entry.name, entry.title, *fault) for entry, fault in faults.items() if fault
        ),
        passed=tuple(entry.title for entry, fault in faults.items() if not fault),
    )


# Encoding the corpus


@dataclass(frozen=True)
class EncodingStats:
    """What encoding and decoding some documents showed. The stats of shards add up."""

    documents: int = 0
    lengths: Counter[int] = field(default_factory=Counter)
    """How many documents take each number of tokens."""
    produced: frozenset[int] = frozenset()
    """The ids that occurred."""
    changed: int = 0
    """How many documents do not come back exactly. The fields below describe only those."""
    characters: frozenset[str] = frozenset()
    unknown_tokens: int = 0
    shortest_changed: str | None = None
    shortest_with_unknown: str | None = None
    notations: tuple[str, ...] = ()
    """Those of the whole corpus. They are set once the shards are added up."""

    def __add__(self, other: EncodingStats) -> EncodingStats:
        return EncodingStats(
            self.documents + other.documents,
            self.lengths + other.lengths,
            self.produced | other.produced,
            self.changed + other.changed,
            self.characters | other.characters,
            self.unknown_tokens + other.unknown_tokens,
            _shortest([self.shortest_changed, other.shortest_changed]),
            _shortest([self.shortest_with_unknown, other.shortest_with_unknown]),
        )


def _encoding_stats(
    tokenizer: Tokenizer, corpus: Corpus, executor: Executor | None
) -> EncodingStats:
    shards = corpus.map(partial(_shard_stats, tokenizer), stage="Checking", executor=executor)
    return reduce(add, shards, EncodingStats())


def _shard_stats(tokenizer: Tokenizer, shard: pl.DataFrame) -> EncodingStats:
    encoded = tokenizer.encode_documents(shard["text"])
    exact = tokenizer.round_trips(shard["text"], encoded)
    changed = [
        (text, int((ids == tokenizer.unknown_id).sum()))
        for text, ids, is_exact in zip(shard["text"], encoded, exact, strict=True)
        if not is_exact
    ]
    return EncodingStats(
        documents=len(shard),
        lengths=Counter(map(len, encoded)),
        produced=frozenset(np.flatnonzero(np.bincount(encoded.ids)).tolist()),
        changed=len(changed),
        characters=characters_of(pl.Series([text for text, _ in changed], dtype=pl.String)),
        unknown_tokens=sum(unknown for _, unknown in changed),
        shortest_changed=_shortest(text for text, _ in changed),
        shortest_with_unknown=_shortest(text for text, unknown in changed if unknown),
    )


def characters_of(texts: pl.Series) -> frozenset[str]:
    r"""Collect each character, alone and with the marks after it, which a normalizer may join.

    >>> sorted(characters_of(pl.Series(["aa\u0301"]))) == ["a", "a\u0301", "\u0301"]
    True
    """
    marked = texts.str.extract_all(r"\P{M}\p{M}+").explode().drop_nulls().unique()
    return frozenset(marked).union(*texts)


def _shortest(texts: Iterable[str | None]) -> str | None:
    """Pick the clearest example: the shortest text, preferring one that is not all white space."""
    present = (text for text in texts if text is not None)
    return min(present, key=lambda text: (text.isspace(), len(text)), default=None)


# The checks


def _round_trip(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    """Find documents that do not decode to themselves, and show where the shortest differs."""
    if (text := stats.shortest_changed) is None:
        return None
    [back] = tokenizer.decode_documents(tokenizer.encode_documents(pl.Series([text])))
    # What the normalizer that was asked for changes is not the fault to show.
    text, back = normalizing(tokenizer.facts.normalizer).normalize(pl.Series([text, back]))
    at = len(commonprefix([text, back]))  # noqa: RUF071 - These are texts, not paths.
    # Two Unicode forms of the same letters look alike unless they are escaped.
    look_alike = normalize("NFC", text) == normalize("NFC", back)
    show, context = (ascii, _ESCAPED_CONTEXT) if look_alike else (repr, _CONTEXT)
    near = slice(max(at - context, 0), at + context)
    return Fault(
        f"{stats.changed:,} of {stats.documents:,} documents do not decode to what was encoded.",
        f"{show(text[near])} comes back as {show(back[near])}",
        loses_text=True,
    )


def _dropped(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    """Find characters that get no token at all."""
    seen = _normalized(tokenizer, stats.characters)
    dropped = [character for character, normal in seen.items() if not normal]
    if not dropped:
        return None
    return Fault(
        f"Some characters get no token and vanish unnoticed ({len(dropped):,} different).",
        ", ".join(f"{each!r} (U+{ord(each[0]):04X})" for each in dropped[:_MOST_EXAMPLES]),
        loses_text=True,
    )


def _unknown(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    """Find text that becomes the unknown token."""
    text, unknown = stats.shortest_with_unknown, tokenizer.unknown_id
    if text is None or unknown is None:
        return None
    pieces = tokenizer.split(text, plain=True).pieces
    lost = next((piece.text for piece in pieces if unknown in piece.ids), text)
    return Fault(
        f"The unknown token replaces text in {stats.unknown_tokens:,} places.",
        f"{lost[: 2 * _CONTEXT]!r} becomes {tokenizer.tokens[unknown].stored}",
        loses_text=True,
    )


def _normalisation(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    """Find characters that the normalizers change: in the checked text, or else in hard strings."""
    elsewhere = characters_of(pl.Series(HARD_STRINGS))
    cases = [
        (stats.characters, "Text is changed before it is encoded.", True),
        (
            elsewhere,
            "Some text would be changed before encoding, though none that was checked.",
            False,
        ),
    ]
    if asked := tokenizer.facts.normalizer:
        cases = [(elsewhere, f"The {asked} normalizer changes text, as training was asked.", False)]
    for characters, message, loses_text in cases:
        seen = _normalized(tokenizer, characters)
        changed = [(old, new) for old, new in seen.items() if new not in ("", old)]
        if changed:
            # Escaped, since the composed and decomposed forms of a letter look the same.
            examples = (f"{old!a} becomes {new!a}" for old, new in changed[:_MOST_EXAMPLES])
            return Fault(message, ", ".join(examples), loses_text)
    return None


def _normalized(tokenizer: Tokenizer, characters: Iterable[str]) -> dict[str, str]:
    """Map each character to what the normalizers make of it. Printable ones come first."""
    ordered = sorted(characters, key=lambda each: (not each.isprintable(), each))
    seen = (data.decode(errors="replace") for data in tokenizer.backend.normalize(ordered))
    return dict(zip(ordered, seen, strict=True))


def _unreachable(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    """Find learned tokens that encoding never gives."""
    if not (tokens := unreachable_tokens(tokenizer, stats.produced)):
        return None
    return Fault(
        f"{len(tokens):,} of {tokenizer.vocab_size:,} tokens never came out, even of their own "
        "text. A model would not learn their embeddings.",
        ", ".join(f"{token.text!r} (id {token.id})" for token in tokens[:_MOST_EXAMPLES]),
        loses_text=False,
    )


def _truncation(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    """Find a length limit in the tokenizer's file, which Hugging Face's tokenizers applies."""
    if not (stored := _stored_setting(tokenizer, "truncation")):
        return None
    limit, longest = stored["max_length"], max(stats.lengths, default=0)
    cut = sum(documents for length, documents in stats.lengths.items() if length > limit)
    return Fault(
        f"The file tells Hugging Face's tokenizers to cut every text at {limit:,} tokens, "
        f"without notice. That cuts {cut:,} of {stats.documents:,} documents.",
        f"a text of {max(longest, limit + 1):,} tokens keeps {limit:,}",
        loses_text=cut > 0,
    )


def _padding(tokenizer: Tokenizer, _: EncodingStats) -> Fault | None:
    """Find padding in the tokenizer's file, which Hugging Face's tokenizers applies."""
    if not (stored := _stored_setting(tokenizer, "padding")):
        return None
    strategy = stored["strategy"]
    length = f"{strategy['Fixed']:,}" if "Fixed" in strategy else "the batch's greatest number of"
    return Fault(
        "The file tells Hugging Face's tokenizers to pad every text, so counts of its ids are "
        "too high.",
        f"a text of 1 token is filled with {stored['pad_token']} up to {length} tokens",
        loses_text=False,
    )


def _notation(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    if not (message := tokenizer.unfamiliar(stats.notations)):
        return None
    other = next(name for name in stats.notations if name not in tokenizer.facts.notations)
    return Fault(message, f"documents in {other}", loses_text=False)


def _stored_setting(tokenizer: Tokenizer, setting: str) -> Any:
    """Read a setting from `tokenizer.json`. A SentencePiece model has none."""
    return None if tokenizer.backend.sentencepiece else tokenizer.spec.get(setting)


CHECKS = {
    entry.name: entry
    for entry in (
        Check("round_trip", "Round trip", _round_trip),
        Check("dropped", "Dropped characters", _dropped),
        Check("unknown", "Unknown text", _unknown),
        Check("normalisation", "Normalisation", _normalisation),
        Check("notation", "Architecture and syntax", _notation),
        Check("unreachable", "Unreachable tokens", _unreachable),
        Check("truncation", "Stored truncation", _truncation),
        Check("padding", "Stored padding", _padding),
    )
}
