"""The result of the health checks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import product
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
from tokenloom.tokenizer.backends import Token
from tokenloom.tokenizer.export import HARD_STRINGS
from tokenloom.views.html import DisplayTable, card, escape_controls

_CONTEXT = 20

_ESCAPED_CONTEXT = 3

_EXAMPLES = 5

# A token may need to continue a word, start one, or stand before more of its kind. Rare letters
# serve best, as they seldom join the token.
_BEFORE = ("", " ", "\n", "q", "Q", "z", "j", "qx", "0", "7", "(", "~", "ж", "龘")

_AFTER = ("", " ", "\n", "q", "7", " q")


@dataclass(frozen=True)
class Finding:
    check: str
    title: str
    message: str
    example: str
    loses_text: bool
    """Whether some of the text that was checked is lost in this way."""


@dataclass(frozen=True)
class Findings:
    tokenizer_name: str
    checked_on: str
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


@dataclass(frozen=True)
class EncodingStats:
    documents: int = 0
    lengths: Counter[int] = field(default_factory=Counter)
    """How many documents take each number of tokens."""
    produced: frozenset[int] = frozenset()
    changed: int = 0
    """Documents that do not come back exactly. The fields below tell of those alone."""
    characters: frozenset[str] = frozenset()
    unknown_tokens: int = 0
    shortest_changed: str | None = None
    shortest_with_unknown: str | None = None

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


def characters_of(texts: pl.Series) -> frozenset[str]:
    r"""Each character, alone and with the marks that follow it, which a normaliser may join.

    >>> sorted(characters_of(pl.Series(["aa\u0301"]))) == ["a", "a\u0301", "\u0301"]
    True
    """
    marked = texts.str.extract_all(r"\P{M}\p{M}+").explode().drop_nulls().unique()
    return frozenset(marked).union(*texts)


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


def _shortest(texts: Iterable[str | None]) -> str | None:
    """The shortest that has something to read makes the clearest example."""
    present = (text for text in texts if text is not None)
    return min(present, key=lambda text: (text.isspace(), len(text)), default=None)


class Fault(NamedTuple):
    message: str
    example: str
    loses_text: bool


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    find: Callable[[Tokenizer, EncodingStats], Fault | None]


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
        corpus, checked_on = (
            read_corpus(samples()[tokenizer.domain].files()),
            f"the {tokenizer.domain} sample",
        )
    else:
        corpus, checked_on = Corpus.from_texts(HARD_STRINGS), "strings that often go wrong"
    stats = _encoding_stats(tokenizer, corpus, executor)
    faults = {entry: entry.find(tokenizer, stats) for entry in CHECKS.values()}
    return Findings(
        tokenizer.name,
        checked_on,
        found=tuple(Finding(e.name, e.title, *fault) for e, fault in faults.items() if fault),
        passed=tuple(entry.title for entry, fault in faults.items() if not fault),
    )


def _round_trip(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    if (text := stats.shortest_changed) is None:
        return None
    [back] = tokenizer.decode_documents(tokenizer.encode_documents(pl.Series([text])))
    at = len(commonprefix([text, back]))  # noqa: RUF071 - These are texts, not paths.
    # Two spellings of the same letters look alike unless they are escaped.
    look_alike = normalize("NFC", text) == normalize("NFC", back)
    show, context = (ascii, _ESCAPED_CONTEXT) if look_alike else (repr, _CONTEXT)
    near = slice(max(at - context, 0), at + context)
    return Fault(
        f"{stats.changed:,} of {stats.documents:,} documents do not decode to what was encoded.",
        f"{show(text[near])} comes back as {show(back[near])}",
        loses_text=True,
    )


def _dropped(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    seen = _as_seen(tokenizer, stats.characters)
    dropped = [character for character, normal in seen.items() if not normal]
    if not dropped:
        return None
    return Fault(
        f"Some characters get no token and vanish unnoticed ({len(dropped):,} different).",
        ", ".join(f"{each!r} (U+{ord(each[0]):04X})" for each in dropped[:_EXAMPLES]),
        loses_text=True,
    )


def _unknown(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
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
    elsewhere = characters_of(pl.Series(HARD_STRINGS))
    for characters, message, loses_text in (
        (stats.characters, "Text is changed before it is encoded.", True),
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
    seen = (data.decode(errors="replace") for data in tokenizer.backend.normalize(ordered))
    return dict(zip(ordered, seen, strict=True))


def _unreachable(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    if not (tokens := unreachable_tokens(tokenizer, stats.produced)):
        return None
    return Fault(
        f"{len(tokens):,} of {tokenizer.vocab_size:,} tokens never came out, even of their own "
        "text. A model would not learn their embeddings.",
        ", ".join(f"{token.text!r} (id {token.id})" for token in tokens[:_EXAMPLES]),
        loses_text=False,
    )


def _truncation(tokenizer: Tokenizer, stats: EncodingStats) -> Fault | None:
    if not (stored := _stored(tokenizer, "truncation")):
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
    return None if tokenizer.backend.sentencepiece else tokenizer.spec.get(setting)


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


def unreachable_tokens(tokenizer: Tokenizer, produced: Set[int]) -> list[Token]:
    """The learned tokens that their own text does not give, alone or between other characters.

    `produced` are ids already seen in real text. Tokens that hold part of a character have no
    text to try, and are taken on trust.
    """
    counts = tokenizer.facts.token_counts
    suspects = [
        token
        for token in tokenizer.tokens
        if token.kind == "learned"
        and token.id not in produced
        and not (counts and counts[token.id])
        and token.text.encode() == token.bytes
    ]
    for before, after in product(_BEFORE, _AFTER):
        encoded = tokenizer.encode_batch(before + token.text + after for token in suspects)
        seen = set(encoded.ids.tolist())
        suspects = [token for token in suspects if token.id not in seen]
    return suspects
