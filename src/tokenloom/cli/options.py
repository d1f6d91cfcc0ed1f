"""The flags that several commands share, and the command class that lists their choices.

Each flag is named after its keyword in Python.
"""

import inspect
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option
from typer.core import TyperCommand

from tokenloom.atomic import check_writable, claim
from tokenloom.cli.terminal import CLOSED_PIPE, note
from tokenloom.errors import TokenloomError, as_flag

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from tokenloom import Corpus, Tokenizer
    from tokenloom.domains.domain import Preparation

_SKIPPED_SHOWN = 5

Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT...", help="Files, folders, archives, globs, a mix, or one of: {samples}."
    ),
]
TokenizerSource = Annotated[
    str,
    Argument(
        metavar="TOKENIZER",
        help="A tokenizer's file or folder, an experiment, a Hub name, or one of: {starters}.",
    ),
]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Resize = Annotated[
    int | None, Option("--vocab-size", metavar="N", help="Cut a BPE down to this size first.")
]
WorkspaceFolder = Annotated[
    Path | None,
    Option(
        "--workspace",
        metavar="DIR",
        help="The app's folder. By default TOKENLOOM_HOME, or the system's data folder.",
    ),
]
GroupWeights = Annotated[
    list[str] | None,
    Option(
        "--group-weight", metavar="GROUP=W", help="Count a group W times in training. Repeatable."
    ),
]
HeldOut = Annotated[
    str, Option(metavar="SHARE|INPUT", help="The share to measure on, or a second corpus.")
]


@dataclass(frozen=True)
class ReadOptions:
    """The flags that say how a corpus is read, and where the work runs."""

    domain: Annotated[
        str | None, Option(metavar="NAME", help="One of: {domains}. Recognised if left out.")
    ] = None
    column: Annotated[str | None, Option(metavar="NAME", help="A table's column of text.")] = None
    group_column: Annotated[
        str | None, Option(metavar="NAME", help="The column that names a document's group.")
    ] = None
    group_by: Annotated[
        str, Option(metavar="NAME", help="What makes a group of files. One of: {groupings}.")
    ] = "file"
    no_header: Annotated[
        bool, Option("--no-header", help="A CSV or sheet has none. Its columns are 1, 2 and so on.")
    ] = False
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The files' encoding, if it is not UTF-8.")
    ] = None
    lines: Annotated[bool, Option("--lines", help="Each line of text is a document.")] = False
    architecture: Annotated[
        str | None, Option(metavar="NAME", help="For listings that name none: {architecture}.")
    ] = None
    mask_addresses: Annotated[
        bool, Option("--mask-addresses", help="Put ADDR in the place of addresses.")
    ] = False
    labels: Annotated[
        bool, Option("--labels", help="Write a branch within a function as je L1.")
    ] = False
    import_names: Annotated[
        bool, Option("--import-names", help="Write a call to an import as call malloc.")
    ] = False
    mask_numbers: Annotated[
        int | None, Option(metavar="N", help="Put NUM in the place of integers beyond ±N.")
    ] = None
    deduplicate: Annotated[
        bool, Option("--deduplicate", help="Keep one of each identical document.")
    ] = False
    special_tokens: Annotated[
        list[str] | None,
        Option("--special-token", metavar="TEXT", help="Always one token. Repeatable."),
    ] = None
    sample: Annotated[
        int | None, Option(metavar="BYTES", help="Use a stable part of about this size.")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")
    ] = None
    worker_timeout: Annotated[
        float, Option(metavar="SECONDS", min=0, help="How long to wait while it has no worker.")
    ] = 60

    def suited_to(self, trained: "Preparation") -> "ReadOptions":
        """Add the special tokens and options that a tokenizer's training text was read with."""
        from tokenloom.domains import DOMAINS

        options = [
            each for domain in DOMAINS.values() for each in domain.options_in_effect(trained)
        ]
        inherited = {option.keyword: getattr(trained, option.keyword) for option in options}
        special = [*trained.special_tokens, *(self.special_tokens or ())]
        flags: dict[str, Any] = asdict(self) | inherited | {"special_tokens": special}
        return _LenientReadOptions(**flags, optional=tuple(inherited))

    def for_another_corpus(self) -> "ReadOptions":
        """Give the options for a command's second corpus: all of it, with the flags that apply."""
        flags: dict[str, Any] = asdict(self) | {
            "sample": None,
            "optional": (*asdict(self), "header"),
        }
        return _LenientReadOptions(**flags)

    @contextmanager
    def executor(self) -> Iterator["Executor | None"]:
        """Connect to the Dask cluster if one is named. `None` stands for the default threads."""
        if self.scheduler is None:
            yield None
            return
        from tokenloom.corpus.cluster import dask_executor

        # Dask logs a traceback for each task that it loses, and we say what happened once.
        logging.disable(logging.ERROR)
        try:
            with dask_executor(
                self.scheduler, worker_timeout=self.worker_timeout, notify=note
            ) as executor:
                yield executor
        finally:
            logging.disable(logging.NOTSET)

    def corpus(self, inputs: Sequence[str], executor: "Executor | None") -> "Corpus":
        """Read a corpus, and print notes on what was read and what was left out."""
        from tokenloom.corpus.samples import sample_named

        keywords = {field.name: getattr(self, field.name) for field in fields(ReadOptions)}
        del keywords["sample"], keywords["scheduler"], keywords["worker_timeout"]
        keywords["header"] = not keywords.pop("no_header")
        keywords["special_tokens"] = self.special_tokens or ()
        # As a `Path`, a mistyped name cannot pass for a document.
        paths = [Path(one) if one and not sample_named(one) else one for one in inputs]
        corpus = self._read(paths, keywords | {"executor": executor}).worded(as_flag)
        if self.sample is not None:
            corpus = corpus.sample(self.sample)
        note(f"Read {corpus}.")
        note(*corpus.notes)
        note(*(f"Left out {place}: {reason}" for place, reason in corpus.skipped[:_SKIPPED_SHOWN]))
        if (more := len(corpus.skipped) - _SKIPPED_SHOWN) > 0:
            note(f"Left out {more:,} more. `tokenloom prepare --skipped` lists them all.")
        return corpus

    def held_out(self, typed: str, executor: "Executor | None") -> "float | Corpus":
        """Interpret `--held-out`: a number is a share, and anything else a corpus to read whole."""
        try:
            return float(typed)
        except ValueError:
            return self.for_another_corpus().corpus([typed], executor)

    def _read(self, paths: Sequence[Path | str], keywords: dict[str, Any]) -> "Corpus":
        from tokenloom import read_corpus

        return read_corpus(paths, **keywords)


@dataclass(frozen=True)
class _LenientReadOptions(ReadOptions):
    """Options of which some were not typed for this corpus. Those go if they cannot apply."""

    optional: tuple[str, ...] = ()

    def _read(self, paths: Sequence[Path | str], keywords: dict[str, Any]) -> "Corpus":
        from tokenloom.domains import InapplicableError

        while True:
            try:
                return super()._read(paths, keywords)
            except InapplicableError as error:
                if error.option not in self.optional:
                    raise
                del keywords[error.option]


@dataclass(frozen=True)
class LoadOptions:
    """The flags that say how a `TOKENIZER` is loaded."""

    boundaries: Annotated[
        str | None, Option(metavar="NAME", help="For a .tiktoken file, which stores none.")
    ] = None
    revision: Annotated[
        str | None, Option(metavar="NAME", help="A branch, tag or commit of a model on the Hub.")
    ] = None
    subfolder: Annotated[
        str | None, Option(metavar="NAME", help="The model's folder that holds the tokenizer.")
    ] = None

    def tokenizer(self, source: str, vocab_size: int | None = None) -> "Tokenizer":
        """Load a tokenizer, and cut it down to `vocab_size` if that is given."""
        from tokenloom import load_tokenizer

        tokenizer = load_tokenizer(source, **asdict(self))
        return tokenizer if vocab_size is None else tokenizer.resize(vocab_size)


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameters `reading` and `loading` into the flags of their classes.

    The command also holds its outputs for as long as it runs.
    """
    own = inspect.signature(command).parameters
    groups = {name: own[name].annotation for name in ("loading", "reading") if name in own}

    @wraps(command)
    def with_flags(**flags: Any) -> None:
        gathered = {
            name: group(**{field.name: flags.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        # Of two commands with one output, the second is refused before it starts to work.
        with ExitStack() as claims:
            for output in filter(None, map(flags.get, ("output", "report"))):
                claims.enter_context(claim(output))
            command(**gathered, **flags)

    shared = (
        each for group in groups.values() for each in inspect.signature(group).parameters.values()
    )
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in (*own.values(), *shared)
        if parameter.name not in groups
    ]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def parse_weights(
    typed: list[str] | None, flag: str = "--group-weight", example: str = "el=2"
) -> dict[str, float]:
    """Parse the `GROUP=NUMBER` values of a flag.

    >>> parse_weights(["el=2.5"])
    {'el': 2.5}
    """
    weights = {}
    for pair in typed or ():
        group, _, weight = pair.rpartition("=")
        try:
            weights[group] = float(weight)
        except ValueError:
            raise TokenloomError(f'{flag} takes a pair like {example}, not "{pair}".') from None
    return weights


def check_outputs(overwrite: bool, *outputs: Path | None) -> None:
    """Refuse an output that cannot be written, before the work starts."""
    for output in filter(None, outputs):
        check_writable(output.expanduser(), overwrite=overwrite)


class CommandWithChoices(TyperCommand):
    """A command that lists the choices of its flags, and has a status for a closed pipe.

    The choices are filled in only when the help is shown, since their tables are slow to import.
    """

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Typer's own status is 1, by which `check` says that text is lost.
            raise Exit(CLOSED_PIPE) from None

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from tokenloom.corpus import GROUPINGS
        from tokenloom.corpus.samples import samples
        from tokenloom.datasets import DATASET_FORMATS
        from tokenloom.domains import DOMAINS
        from tokenloom.tokenizer import FORMATS
        from tokenloom.tokenizer.boundaries import BOUNDARIES
        from tokenloom.tokenizer.load import starters
        from tokenloom.training import ALGORITHMS

        choices = {
            "algorithms": ", ".join(ALGORITHMS),
            "boundaries": ", ".join(BOUNDARIES),
            "dataset_formats": ", ".join(DATASET_FORMATS),
            "domains": ", ".join(DOMAINS),
            "formats": ", ".join(FORMATS),
            "groupings": ", ".join(GROUPINGS),
            "samples": ", ".join(f"sample/{name}" for name in samples()),
            "starters": ", ".join(starters()),
        }
        for domain in DOMAINS.values():
            choices |= {option.keyword: ", ".join(option.choices) for option in domain.options}
        for parameter in self.params:
            vars(parameter)["help"] = (vars(parameter)["help"] or "").format(**choices)
        super().format_help(ctx, formatter)
