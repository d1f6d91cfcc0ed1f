"""What was clicked, as plain data: enough to do the work, to repeat it, and to write it as code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import tokenloom as tl
from tokenloom.domains import domain_named
from tokenloom.domains.placeholders import placeholders
from tokenloom.workspace.rescuing import rescued_by
from tokenloom.workspace.shelf import Entry
from tokenloom.workspace.workspace import Workspace

Command = Literal["read", "train", "extend", "compare"]


@dataclass(frozen=True)
class Source:
    """A corpus, as `read_corpus` takes it."""

    paths: Sequence[str]
    options: Mapping[str, Any] = field(default_factory=dict)
    saved: str | None = None
    """The id of its prepared copy in the workspace, which saves reading it again."""
    upload: str | None = None
    """The id of the upload that holds `paths`."""

    @classmethod
    def of(cls, corpus: Entry) -> Source:
        return cls(**{"paths": (), **corpus.origin, "saved": corpus.id})


@dataclass(frozen=True)
class Plan:
    command: Command
    name: str
    """Of the result."""
    corpus: Source
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords for the function that `command` names."""
    sample: int | None = None
    """Use only about this many bytes of the corpus."""
    held_out: Source | None = None
    tokenizer: str | None = None
    """The one to extend, as `load_tokenizer` takes it."""

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Plan:
        sources = {key: Source(**saved[key]) for key in ("corpus", "held_out") if saved.get(key)}
        return cls(**{**saved, **sources})

    def reading(self, source: Source) -> dict[str, Any]:
        """The keywords for reading `source`, which must leave special tokens as they are."""
        special_tokens = self.options.get("special_tokens")
        return {**source.options, **({"special_tokens": special_tokens} if special_tokens else {})}


def carry_out(plan: Plan, workspace: Workspace) -> Entry:
    """Do the work, and save its result."""
    corpus = _open(plan.corpus, plan, workspace)
    if plan.command == "read":
        named = replace(corpus, name=plan.name)
        return workspace.corpora.add(plan.name, named.save, origin=asdict(plan.corpus))
    if plan.sample:
        corpus = corpus.sample(plan.sample)
    options = dict(plan.options)
    if plan.held_out:
        options["held_out"] = _open(plan.held_out, plan, workspace)
    if plan.command == "compare":
        experiment = tl.compare(corpus, name=plan.name, **options)
        with rescued_by(experiment.save):
            return workspace.add_experiment(experiment, origin=asdict(plan))
    if plan.tokenizer:
        tokenizer = tl.extend(tl.load_tokenizer(plan.tokenizer), corpus, **options)
    else:
        tokenizer = tl.train(corpus, **options)
    tokenizer = tokenizer.with_facts(name=plan.name)
    with rescued_by(tokenizer.save):
        return workspace.add_tokenizer(tokenizer, origin=asdict(plan))


def _open(source: Source, plan: Plan, workspace: Workspace) -> tl.Corpus:
    options = plan.reading(source)
    if not source.saved:
        return tl.read_corpus(list(source.paths), **options)
    corpus = tl.Corpus.load(workspace.corpora.entry(source.saved).folder)
    at_risk = [
        token
        for token in options.get("special_tokens", ())
        if not placeholders(()).fullmatch(token)
    ]
    if not at_risk or not domain_named(corpus.domain).is_code:
        return corpus
    try:
        return replace(tl.read_corpus(list(source.paths), **options), name=corpus.name)
    except tl.TokenloomError as error:
        raise tl.TokenloomError(
            f"Preparing may have respelled the special token {at_risk[0]}, so the files of "
            f"{corpus.name} must be read again. {error}"
        ) from error
