"""What a reader must know before comparing an experiment's figures."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tokenloom.corpus import Corpus, HeldOut
from tokenloom.domains.domain import Preparation
from tokenloom.experiments.measurements import BASELINE, Measurement, by_family
from tokenloom.tokenizer import Tokenizer


def preparation_gap(first: tuple[str, Preparation], second: tuple[str, Preparation]) -> str | None:
    """How two (domain, preparation) pairs give different text for the same input, if they do."""
    if first[0] != second[0]:
        return f"{first[0]} against {second[0]}"
    if first[1].mask_addresses != second[1].mask_addresses:
        return "addresses are masked in only one"
    return None


def method_of(parts: HeldOut) -> str:
    sentences = [parts.method]
    if parts.dropped:
        sentences.append(f"Documents dropped as they also occur in training: {parts.dropped:,}.")
    sentences.append(f"The figures come from {parts.held_out.bytes:,} bytes.")
    return " ".join(sentences)


def notes_on(
    measurements: Sequence[Measurement],
    tokenizers: Mapping[str, Tokenizer],
    corpus: Corpus,
    parts: HeldOut,
) -> list[str]:
    """Each note once, however many sizes it holds for."""
    notes = [
        note
        for each in measurements
        for note in _notes_on(each, tokenizers[each.identity.name], corpus)
    ]
    if lossy := _losing_text(measurements):
        notes.append(
            f"Some documents do not come back exactly from {', '.join(lossy)}. "
            "Losing text can save tokens, so read such counts beside the round trips."
        )
    pieces = len(parts.training) + len(parts.held_out) + parts.dropped
    if parts.training is not corpus and pieces > len(corpus):
        notes.append(
            "Long documents were cut into blocks of lines, so the lengths, the share that fits "
            "the context and the round trips are those of blocks."
        )
    return list(dict.fromkeys(notes))


def _losing_text(measurements: Sequence[Measurement]) -> list[str]:
    """Their labels, or that of their family where every size does."""
    labels = []
    for members in by_family(measurements):
        lossy = [each.identity.label for each in members if each.loses_text]
        labels += [members[0].identity.family] if len(lossy) == len(members) > 1 else lossy
    return labels


def _notes_on(measurement: Measurement, tokenizer: Tokenizer, corpus: Corpus) -> Iterator[str]:
    identity, facts = measurement.identity, tokenizer.facts
    is_baseline = identity.algorithm == BASELINE
    who = identity.label if is_baseline else identity.family
    if facts.form:
        yield (
            f"{who} reads the text respelled in the {facts.form} form. Its tokens are counted on "
            "that spelling, and bytes on the same text as for the others."
        )
    if facts.form == "triples":
        yield f"{who} has no tokens for directives such as #offset, and drops them."
    if not is_baseline:
        yield from (f"{who}: {note}" for note in facts.notes)
    # Only our own tokenizers record what they were trained on.
    elif facts.corpus_fingerprint:
        gap = preparation_gap(
            (facts.domain, facts.preparation), (corpus.domain, corpus.preparation)
        )
        if gap:
            yield f"{who} was trained on text prepared differently from this corpus ({gap})."
        elif facts.corpus_fingerprint == corpus.fingerprint:
            yield (
                f"{who} was trained on this whole corpus. If the held-out text is part of it, "
                "its figures are flattered."
            )
