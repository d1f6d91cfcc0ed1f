"""Plans: what the user asked the app for, as plain data.

A plan can be run by a job, saved beside its result to be repeated, and written out as the Python
or the shell command that does the same.
"""

from __future__ import annotations

import os
import re
import secrets
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tokenloom.atomic import save_or_fall_back
from tokenloom.domains import domain_named
from tokenloom.errors import Option, TokenloomError, as_control, as_flag
from tokenloom.views.text import size_in_words
from tokenloom.workspace.workspace import Entry, Workspace

if TYPE_CHECKING:
    from tokenloom.corpus import Corpus

Command = Literal["read", "train", "extend", "prune", "adapt", "compare", "score"]

_LINE_WIDTH = 80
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
        """Give the source of a corpus that is saved in the workspace."""
        return cls(**{"paths": (), **corpus.origin, "saved": corpus.id})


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
    """The tokenizer to extend, prune or fit a model to, as `load_tokenizer` takes it."""
    experiment: str | None = None
    """The folder of the experiment to score."""
    keep: Source | None = None
    """A corpus whose ids extending must not change."""
    preparations: Sequence[str] = ()
    """Ways to prepare the corpus, each of which gets a comparison of its own."""
    batch: str | None = None
    """A mark that the comparisons from one plan's `preparations` share."""

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Plan:
        """Rebuild a plan from the `origin` that was saved with its result."""
        sources = {
            key: Source(**saved[key]) for key in ("corpus", *_OTHER_CORPORA) if saved.get(key)
        }
        return cls(**{**saved, **sources, "preparations": tuple(saved.get("preparations", ()))})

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
    corpus = _open_corpus(plan.corpus, plan, workspace)
    if plan.command == "read":
        # Notes are saved as plain text, and it is the app that will show them.
        named = replace(corpus.worded(as_control), name=plan.name)
        return workspace.corpora.add(plan.name, named.save, origin=asdict(plan.corpus))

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


def _compare_preparations(plan: Plan, workspace: Workspace) -> Entry:
    """Read the files again for each preparation, and compare on each. Give the first experiment.

    Every corpus is read and saved first, so that one which its files cannot support fails early.
    """
    batch, plans = secrets.token_hex(4), []
    for name, source in _prepared_sources(plan).items():
        read = run_plan(Plan("read", f"{plan.name} · {name}", source), workspace)
        plans.append(Plan("compare", read.name, Source.of(read), plan.options, batch=batch))
    first, *_ = [run_plan(each, workspace) for each in plans]
    return first


def _prepared_sources(plan: Plan) -> dict[str, Source]:
    """Give the plan's corpus as each of its preparations reads it, by the preparation's name."""
    from tokenloom.domains.preparations import parse_preparation

    sources = {}
    for name in plan.preparations:
        wanted = parse_preparation(name)
        options = {key: value for key, value in plan.corpus.options.items() if key not in wanted}
        options |= {key: v for key, v in wanted.items() if v is not None and v is not False}
        sources[name] = replace(plan.corpus, options=options, saved=None)
    return sources


def _adapt(plan: Plan, workspace: Workspace) -> Entry:
    """Save a model that fits a tokenizer of the workspace, and give that tokenizer's entry."""
    from tokenloom.adapting.adapt import adapt_model
    from tokenloom.tokenizer import load_tokenizer

    folder = Path(plan.tokenizer or "")
    adapt_model(plan.options["model"], load_tokenizer(folder), plan.options["output"])
    return workspace.tokenizers.entry(folder.name)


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


# Writing a plan as code


def as_python(plan: Plan) -> str:
    """Write a plan as a Python script.

    >>> print(as_python(Plan("train", "", Source(["it's/"]), {"vocab_size": 512})))
    import tokenloom as tl
    <BLANKLINE>
    corpus = tl.read_corpus("it's/")
    tokenizer = tl.train(corpus, vocab_size=512)
    """
    if plan.command == "adapt":
        model, output = (repr(plan.options[key]) for key in ("model", "output"))
        call = _call("tl.adapt_model", [model, f"tl.load_tokenizer({plan.tokenizer!r})", output])
        return f"import tokenloom as tl\n\n{call}"
    if plan.preparations:
        return _preparations_as_python(plan)
    lines = ["import tokenloom as tl", "", _read_statement("corpus", plan.corpus, plan)]
    if plan.sample:
        lines.append(f"corpus = corpus.sample({plan.sample:_})")
    arguments = ["corpus", *_keywords(_options(plan))]
    for keyword, source in plan.other_corpora.items():
        lines.append(_read_statement(keyword, source, plan))
        arguments.append(f"{keyword}={keyword}")
    if plan.tokenizer:
        arguments.insert(0, f"tl.load_tokenizer({plan.tokenizer!r})")
    if plan.experiment:
        arguments.insert(0, f"tl.load_experiment({plan.experiment!r})")
    return "\n".join([*lines, _call(f"{_result_of(plan)} = tl.{plan.command}", arguments)])


def as_command(plan: Plan) -> str:
    """Write a plan as a command for this machine's shell, which on Windows is PowerShell.

    >>> as_command(Plan("train", "", Source(["$0"], {"lines": True}), {"vocab_size": 512}))
    "tokenloom train '$0' --lines --vocab-size 512 -o tokenizer"
    """
    if plan.command == "adapt":
        model, output = (_quoted(plan.options[key]) for key in ("model", "output"))
        return f"tokenloom adapt {model} {_quoted(plan.tokenizer or '')} -o {output}"
    words = ["tokenloom", plan.command, *filter(None, [plan.tokenizer, plan.experiment])]
    words += plan.corpus.paths
    options = {**plan.corpus.options, "sample": plan.sample, **_options(plan)}
    options["preparations"] = list(plan.preparations)
    options |= {keyword: source.paths for keyword, source in plan.other_corpora.items()}
    for keyword, value in options.items():
        flag = as_flag(Option(keyword))
        if isinstance(value, bool):
            words.append(flag)
        elif value is not None:
            words += [word for text in _flag_values(keyword, value) for word in (flag, text)]
    words += ["-o", _result_of(plan)]
    return " ".join(map(_quoted, words))


def export_as_python(source: str, size: int | None, format: str) -> str:
    """Write an export as a Python script."""
    resize = f".resize({size})" if size else ""
    return (
        f"import tokenloom as tl\n\ntokenizer = tl.load_tokenizer({source!r}){resize}\n"
        f"tokenizer.export('export', format={format!r})"
    )


def export_as_command(source: str, size: int | None, format: str) -> str:
    """Write an export as a shell command."""
    resize = f" --vocab-size {size}" if size else ""
    return f"tokenloom export {_quoted(source)}{resize} --format {format} -o export"


def _preparations_as_python(plan: Plan) -> str:
    lines = [
        "import tokenloom as tl",
        "from tokenloom.experiments import overlay",
        "",
        "experiments = []",
    ]
    for name, source in _prepared_sources(plan).items():
        arguments = ["corpus", *_keywords({**plan.options, "name": f"{plan.name} · {name}"})]
        lines.append(_read_statement("corpus", source, plan))
        lines.append(_call("experiment = tl.compare", arguments))
        lines.append("experiments.append(experiment)")
    return "\n".join([*lines, "print(overlay(experiments))"])


def _result_of(plan: Plan) -> str:
    return "experiment" if plan.command in ("compare", "score") else "tokenizer"


def _options(plan: Plan) -> dict[str, Any]:
    """Give the keywords of the plan's function. Only `compare` takes the result's name."""
    return {**plan.options, **({"name": plan.name} if plan.command == "compare" else {})}


def _read_statement(variable: str, source: Source, plan: Plan) -> str:
    """Write the statement that reads `source` into `variable`."""
    paths = source.paths[0] if len(source.paths) == 1 else list(source.paths)
    return _call(f"{variable} = tl.read_corpus", [repr(paths), *_keywords(plan.reading(source))])


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{keyword}={value!r}" for keyword, value in options.items()]


def _call(function: str, arguments: list[str]) -> str:
    """Write a call on one line if it fits, and otherwise with an argument on each line."""
    call = f"{function}({', '.join(arguments)})"
    if len(call) <= _LINE_WIDTH:
        return call
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def _flag_values(keyword: str, value: object) -> Iterator[str]:
    """Yield the value for each time that a keyword's flag is given."""
    if isinstance(value, Mapping):
        yield from (f"{name}={weight}" for name, weight in value.items())
    elif not isinstance(value, list | tuple):
        yield str(value)
    elif keyword == "vocab_sizes":
        yield ",".join(map(str, value))
    else:
        yield from value or (["none"] if keyword == "algorithms" else [])


def _quoted(word: str) -> str:
    """Quote a word for this machine's shell, if it needs that."""
    if os.name != "nt":
        return shlex.quote(word)
    # PowerShell takes typographic single quotes for quotes too.
    doubled = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word)
    return word if re.fullmatch(r"[\w-]+", word) else f"'{doubled}'"
