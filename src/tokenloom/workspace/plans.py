"""Plans: what the user asked the app for, as plain data.

A plan can be run by a job, saved beside its result to be repeated, and written out as code
(`as_code.py`).
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tokenloom.atomic import save_or_fall_back
from tokenloom.domains import domain_named
from tokenloom.domains.domain import is_set
from tokenloom.domains.preparations import parse_preparation
from tokenloom.errors import TokenloomError, as_control, worded
from tokenloom.views.text import counted, size_in_words
from tokenloom.workspace.workspace import FILES, Entry, Workspace

if TYPE_CHECKING:
    from tokenloom.corpus import Corpus

Command = Literal["read", "mix", "train", "extend", "prune", "adapt", "compare", "score", "encode"]

_OTHER_CORPORA = ("held_out", "keep")


@dataclass(frozen=True)
class Source:
    """Where a corpus comes from: the arguments of `read_corpus`, and any saved copy."""

    paths: Sequence[str]
    options: Mapping[str, Any] = field(default_factory=dict)
    saved: str | None = None
    """The id of the prepared copy in the workspace, which saves reading the files again."""
    upload: str | None = None
    """The id of the upload that holds `paths`."""

    @classmethod
    def of(cls, corpus: Entry) -> Source:
        """Give the source of a saved corpus. One with no files, such as a mix, is its folder."""
        return cls(**{"paths": [str(corpus.folder)], **corpus.origin, "saved": corpus.id})


@dataclass(frozen=True)
class Plan:
    """One piece of work: reading a corpus, or calling one of the public functions."""

    command: Command
    name: str
    """The name of the result."""
    corpus: Source
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords for the function that `command` names."""
    sample: int | None = None
    """Use only about this many bytes of the corpus."""
    held_out: Source | None = None
    """A second corpus to measure on."""
    tokenizer: str | None = None
    """The tokenizer to edit, encode with or fit a model to, as `load_tokenizer` takes it."""
    experiment: str | None = None
    """The folder of the experiment to score."""
    keep: Source | None = None
    """A corpus whose ids extending must not change."""
    preparations: Sequence[str] = ()
    """Ways to prepare the corpus, each of which gets a comparison of its own."""
    batch: str | None = None
    """A mark that the comparisons from one plan's `preparations` share."""
    parts: Mapping[str, Source] = field(default_factory=dict)
    """The corpora to mix, by the names of their groups."""

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Plan:
        """Rebuild a plan from the `origin` that was saved with its result."""
        sources = {
            key: Source(**saved[key]) for key in ("corpus", *_OTHER_CORPORA) if saved.get(key)
        }
        parts = {name: Source(**part) for name, part in saved.get("parts", {}).items()}
        preparations = tuple(saved.get("preparations", ()))
        return cls(**{**saved, **sources, "preparations": preparations, "parts": parts})

    @property
    def other_corpora(self) -> dict[str, Source]:
        """The corpora that are given as keywords."""
        return {key: source for key in _OTHER_CORPORA if (source := getattr(self, key))}

    def reading(self, source: Source) -> dict[str, Any]:
        """Give the keywords of `read_corpus` for `source`, with the plan's special tokens."""
        special_tokens = self.options.get("special_tokens")
        return {**source.options, **({"special_tokens": special_tokens} if special_tokens else {})}


# Running a plan


def run_plan(plan: Plan, workspace: Workspace) -> Entry:
    """Do the work that a plan describes, and save its result in the workspace."""
    if plan.command == "adapt":
        return _adapt(plan, workspace)
    if plan.preparations:
        return _compare_preparations(plan, workspace)
    if plan.command == "mix":
        return _mix(plan, workspace)
    corpus = _open_corpus(plan.corpus, plan, workspace)
    if plan.command == "read":
        # Notes are saved as plain text, and it is the app that will show them.
        named = replace(corpus.worded(as_control), name=plan.name)
        return workspace.corpora.add(plan.name, named.save, origin=asdict(plan.corpus))

    if plan.command == "encode":
        return _encode(plan, corpus, workspace)

    # Imported here, since neither a page that makes a plan nor a job that reads needs them.
    from tokenloom.adapting.extend import extend
    from tokenloom.adapting.prune import prune
    from tokenloom.experiments.compare import compare
    from tokenloom.tokenizer import load_tokenizer
    from tokenloom.training.train import train

    whole, corpus = corpus, corpus.sample(plan.sample) if plan.sample else corpus
    sizes = f"{size_in_words(corpus.bytes)} out of {size_in_words(whole.bytes)}"
    sampled = () if corpus is whole else (f"It was made from a sample of its corpus: {sizes}.",)
    options = dict(plan.options)
    if plan.experiment:
        return _score(Path(plan.experiment), corpus, options, workspace)
    for keyword, source in plan.other_corpora.items():
        options[keyword] = _open_corpus(source, plan, workspace)
    if plan.command == "compare":
        experiment = compare(corpus, name=plan.name, **options)
        experiment = replace(experiment, notes=(*sampled, *experiment.notes))
        with save_or_fall_back(experiment.save):
            return workspace.add_experiment(experiment, origin=asdict(plan))
    if plan.tokenizer:
        edit: Any = prune if plan.command == "prune" else extend
        tokenizer = edit(load_tokenizer(plan.tokenizer), corpus, **options)
    else:
        tokenizer = train(corpus, **options)
    tokenizer = tokenizer.with_facts(name=plan.name, notes=(*sampled, *tokenizer.facts.notes))
    with save_or_fall_back(tokenizer.save):
        return workspace.add_tokenizer(tokenizer, origin=asdict(plan))


def _mix(plan: Plan, workspace: Workspace) -> Entry:
    from tokenloom.corpus import mix

    parts = {name: _open_corpus(part, plan, workspace) for name, part in plan.parts.items()}
    mixed = replace(mix(parts, **plan.options).worded(as_control), name=plan.name)
    return workspace.corpora.add(plan.name, mixed.save)


def _compare_preparations(plan: Plan, workspace: Workspace) -> Entry:
    """Read the files again for each preparation, and compare on each. Give the first experiment.

    Every corpus is read and saved first, so that one which its files cannot support fails early.
    """
    batch, plans = secrets.token_hex(4), []
    for name, source in prepared_sources(plan).items():
        read = run_plan(Plan("read", f"{plan.name} · {name}", source), workspace)
        plans.append(Plan("compare", read.name, Source.of(read), plan.options, batch=batch))
    first, *_ = [run_plan(each, workspace) for each in plans]
    return first


def prepared_sources(plan: Plan) -> dict[str, Source]:
    """Give the plan's corpus as each of its preparations reads it, by the preparation's name."""
    sources = {}
    for name in plan.preparations:
        wanted = parse_preparation(name)
        options = {key: value for key, value in plan.corpus.options.items() if key not in wanted}
        options |= {key: value for key, value in wanted.items() if is_set(value)}
        sources[name] = replace(plan.corpus, options=options, saved=None)
    return sources


def _adapt(plan: Plan, workspace: Workspace) -> Entry:
    """Save a model that fits a tokenizer of the workspace, and give that tokenizer's entry."""
    from tokenloom.adapting.adapt import adapt_model
    from tokenloom.tokenizer import load_tokenizer

    folder = Path(plan.tokenizer or "")
    adapt_model(plan.options["model"], load_tokenizer(folder), plan.options["output"])
    return workspace.tokenizers.entry(folder.name)


def _encode(plan: Plan, corpus: Corpus, workspace: Workspace) -> Entry:
    """Write a dataset into the workspace. Its label says what it holds, and what was lost."""
    from tokenloom.datasets import encode_corpus
    from tokenloom.tokenizer import load_tokenizer

    tokenizer, notes = load_tokenizer(plan.tokenizer or ""), []

    def write(draft: Path) -> None:
        dataset = encode_corpus(tokenizer, corpus, draft / FILES, **plan.options)
        totals = {"document": dataset.documents, "row": dataset.rows, "token": dataset.tokens}
        notes.append(", ".join(counted(count, noun) for noun, count in totals.items()) + ".")
        notes.extend(worded(note, as_control) for note in dataset.notes)

    return workspace.datasets.add(plan.name, write, origin={"plan": asdict(plan), "notes": notes})


def _score(folder: Path, corpus: Corpus, options: Mapping[str, Any], workspace: Workspace) -> Entry:
    """Score an experiment, saving each score at once so that cancelling loses only the last."""
    from tokenloom.experiments.experiment import load_experiment
    from tokenloom.experiments.scoring import plan_scoring
    from tokenloom.experiments.storage import write_scores

    for step in plan_scoring(load_experiment(folder), corpus, **options).run():
        write_scores(step.experiment, folder)
    return workspace.experiments.entry(folder.name)


def _open_corpus(source: Source, plan: Plan, workspace: Workspace) -> Corpus:
    """Open the saved copy of a corpus, unless a special token needs its files read again."""
    from tokenloom.corpus import Corpus, read_corpus

    options = plan.reading(source)
    if not source.saved:
        return read_corpus(list(source.paths), **options)
    corpus = Corpus.load(workspace.corpora.entry(source.saved).folder)
    at_risk = list(filter(domain_named(corpus.domain).may_alter, options.get("special_tokens", ())))
    if not at_risk:
        return corpus
    try:
        return replace(read_corpus(list(source.paths), **options), name=corpus.name)
    except TokenloomError as error:
        raise TokenloomError(
            f"Preparing may have respelled the special token {at_risk[0]}, so the files of "
            f"{corpus.name} must be read again. ",
            error,
        ) from error
