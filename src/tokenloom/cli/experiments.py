"""The commands that make, show and score an experiment. They share their flags and output."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tokenloom as tl
from tokenloom.atomic import claim, probe_folder, save_or_fall_back
from tokenloom.cli import options
from tokenloom.cli.options import ReadOptions
from tokenloom.cli.terminal import note, result, result_as_json
from tokenloom.errors import as_flag

Folder = Annotated[Path, Argument(metavar="EXPERIMENT", help="A folder that compare wrote.")]
ModelSize = Annotated[
    str | None,
    Option(metavar="N", help="The planned model's parameters without embeddings, such as 350M."),
]
TrainingBytes = Annotated[
    str | None, Option(metavar="N", help="The distinct text that it will train on, such as 40GB.")
]
ModelWidth = Annotated[
    int | None, Option(metavar="N", help="Its width. By default the usual one for its size.")
]
ReferenceGroup = Annotated[
    str | None, Option(metavar="GROUP", help="In parallel text, the language to compare with.")
]
Name = Annotated[str | None, Option(metavar="TEXT", help="The experiment's name.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="DIR", help="Save the experiment here.")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")]

ControlTokens = Annotated[
    list[str] | None,
    Option("--control-token", metavar="TEXT", help="One that only code inserts. Repeatable."),
]
Chat = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="A chat template: chatml, a file of Jinja, or Jinja itself."),
]

_CONTEXT_LENGTH = Option(metavar="N", help="Tokens that the model sees.")


def compare(
    inputs: options.Inputs,
    reading: ReadOptions,
    vocab_sizes: Annotated[
        str | None,
        Option(metavar="N,N", help="By default the powers of two from 512 to 65,536 or more."),
    ] = None,
    algorithms: Annotated[
        list[str] | None,
        Option(
            "--algorithm",
            metavar="NAME",
            help="One of: {algorithms}; or none, to measure only baselines. Repeatable.",
        ),
    ] = None,
    boundaries: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A regular expression, or one of: {boundaries}. Repeatable."),
    ] = None,
    normalizer: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="One of: nfc, nfkc, lowercase; or none. Repeatable."),
    ] = None,
    digits: Annotated[
        list[str] | None,
        Option(metavar="N", help="The most digits in a row in a token, or none. Repeatable."),
    ] = None,
    control_tokens: ControlTokens = None,
    chat: Chat = None,
    baselines: Annotated[
        list[str] | None,
        Option("--baseline", metavar="TOKENIZER", help="An existing tokenizer. Repeatable."),
    ] = None,
    preparations: Annotated[
        list[str] | None,
        Option(
            "--preparation",
            metavar="NAME",
            help="For assembly: plain, or flags joined as in mask-addresses+labels. Repeat it to "
            "compare several, each in a folder of its name.",
        ),
    ] = None,
    held_out: options.HeldOut = "0.1",
    keep_near_copies: Annotated[
        bool, Option("--keep-near-copies", help="Count every document, however like another.")
    ] = False,
    group_weights: options.GroupWeights = None,
    model_size: ModelSize = None,
    training_bytes: TrainingBytes = None,
    model_width: ModelWidth = None,
    context_length: Annotated[int, _CONTEXT_LENGTH] = 512,
    reference_group: ReferenceGroup = None,
    name: Name = None,
    output: Output = None,
    save: Annotated[bool, Option("--save", help="Save it where the app lists it.")] = False,
    workspace: options.WorkspaceFolder = None,
    report: Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train at several sizes, measure on held-out text, and recommend a size for a model."""
    from tokenloom.domains.preparations import ONLY_WHOLE_CORPORA
    from tokenloom.training.train import parse_sizes

    app_workspace = tl.Workspace(workspace) if save or workspace else None
    outputs = Outputs(output, report, overwrite, json, app_workspace)
    with reading.executor() as executor:
        run = partial(
            tl.compare,
            vocab_sizes=None if vocab_sizes is None else parse_sizes(vocab_sizes),
            algorithms=[one for one in algorithms or ["bpe"] if one != "none"],
            boundaries=boundaries or None,
            normalizer=list(map(unless_none, normalizer or ())),
            digits=list(map(parse_digits, digits or ())),
            control_tokens=control_tokens or (),
            chat=read_template(chat),
            baselines=baselines or (),
            held_out=(share := reading.held_out(held_out, executor)),
            group_weights=options.parse_weights(group_weights),
            keep_near_copies=keep_near_copies,
            model_size=model_size,
            training_bytes=training_bytes,
            model_width=model_width,
            context_length=context_length,
            reference_group=reference_group,
            executor=executor,
        )
        if not preparations:
            outputs.deliver(run(reading.corpus(inputs, executor), name=name))
            return
        if reading.sample is not None or not isinstance(share, float):
            raise tl.TokenloomError(ONLY_WHOLE_CORPORA)
        readings = {each: _prepared_as(reading, each) for each in preparations}
        experiments = {
            each: run(its.corpus(inputs, executor), name=f"{name} · {each}" if name else each)
            for each, its in readings.items()
        }
    outputs.deliver_together(experiments)


def unless_none(typed: str | None) -> str | None:
    return None if typed is None or typed.lower() == "none" else typed


def parse_digits(typed: str | None) -> int | None:
    if (number := unless_none(typed)) is None:
        return None
    if not (number.isdecimal() and len(number) < 10):
        raise tl.TokenloomError(f'--digits takes a whole number or none, not "{typed}".')
    return int(number)


def read_template(typed: str | None) -> str | None:
    """Read the file that a flag for a chat template names, unless it is a name or Jinja."""
    from tokenloom.tokenizer import CHAT_TEMPLATES
    from tokenloom.tokenizer.formats.format import read_text

    if typed is None or typed.lower() in CHAT_TEMPLATES or "{" in typed:
        return typed
    with suppress(OSError, RuntimeError):
        if (path := Path(typed).expanduser()).is_file():
            return read_text(path)
    return typed


def _prepared_as(reading: ReadOptions, name: str) -> ReadOptions:
    """Apply a preparation's name to the reading options, which must not have set another."""
    from tokenloom.domains.preparations import parse_preparation

    keywords = parse_preparation(name)
    if any(getattr(reading, key) is not getattr(ReadOptions(), key) for key in keywords):
        raise tl.TokenloomError("With --preparation, put flags such as --labels into its names.")
    return replace(reading, **keywords)


def show(
    experiment: Folder,
    model_size: ModelSize = None,
    training_bytes: TrainingBytes = None,
    model_width: ModelWidth = None,
    context_length: Annotated[int | None, _CONTEXT_LENGTH] = None,
    reference_group: ReferenceGroup = None,
    name: Name = None,
    by_model: Annotated[
        bool, Option("--by-model", help="Also list the size for models from 10M to 70B.")
    ] = False,
    output: Output = None,
    report: Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Print a saved experiment, perhaps for another model. Nothing is trained again."""
    from tokenloom.experiments.summary import table_by_model, text_table

    outputs = Outputs(output, report, overwrite, json)
    changed = tl.load_experiment(experiment).with_settings(
        name=name,
        model_size=model_size,
        training_bytes=training_bytes,
        model_width=model_width,
        context_length=context_length,
        reference_group=reference_group,
    )
    outputs.deliver(changed)
    if by_model and changed.recommendation and not json:
        result("\n" + text_table(table_by_model(changed)))


def score(
    experiment: Folder,
    inputs: options.Inputs,
    reading: ReadOptions,
    names: Annotated[
        list[str] | None,
        Option(
            "--name",
            metavar="NAME",
            help="A tokenizer to score. By default each algorithm and boundaries at the "
            "recommended size. Repeatable.",
        ),
    ] = None,
    model_size: Annotated[
        str | None, Option(metavar="N", help="The parameters of the small model, such as 3M.")
    ] = None,
    training_tokens: Annotated[
        str | None, Option(metavar="N", help="The tokens that each model trains on, such as 8M.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Models for each tokenizer.")] = 1,
    device: Annotated[
        str | None, Option(metavar="NAME", help="By default cuda or mps if there is one, or cpu.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Put the scores in a copy of the experiment."),
    ] = None,
    report: Report = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a small model on each tokenizer, and choose by its loss.

    Each score is saved in the experiment as it is finished. Run it again to go on after Ctrl-C.
    """
    from tokenloom.experiments.scoring import plan_scoring, require_torch
    from tokenloom.experiments.storage import write_scores

    require_torch()
    outputs = Outputs(None, report, overwrite, json)
    options.check_outputs(overwrite, output)
    scored = tl.load_experiment(experiment)
    with reading.executor() as executor:
        corpus = reading.suited_to(scored.held_out.preparation).corpus(inputs, executor)
    scoring = plan_scoring(
        scored,
        corpus,
        names=names,
        model_size=model_size,
        training_tokens=training_tokens,
        seeds=seeds,
        device=device,
    )
    if scoring.drops_scores and not (output or overwrite):
        raise tl.TokenloomError(
            "has scores from another model or budget, which cannot be compared with these. "
            "Replace them with --overwrite, or score a copy with -o.",
            place=experiment,
        )
    folder = scored.save(output, overwrite=overwrite) if output else experiment.expanduser()
    probe_folder(folder)
    with claim(folder):
        for name, finished, scored in scoring.run():
            with save_or_fall_back(scored.save):
                write_scores(scored, folder)
            curve = " ".join(f"{loss:.3f}" for _, loss in finished.curve)
            note(
                f"{name}, seed {finished.seed + 1}: {finished.bits_per_byte:.3f} bits per byte in "
                f"{finished.seconds:.0f} s. Learning curve: {curve}"
            )
    note(f"The scores are saved in {folder}")
    outputs.deliver(scored)


@dataclass(frozen=True)
class Outputs:
    """Where an experiment goes. A place that cannot be written is refused before any work."""

    folder: Path | None
    report: Path | None
    overwrite: bool
    json: bool
    workspace: "tl.Workspace | None" = None

    def __post_init__(self) -> None:
        options.check_outputs(self.overwrite, self.folder, self.report)
        if self.report and self.report.is_dir():
            raise tl.TokenloomError(f"{self.report} is a folder. Name a file, such as report.html.")
        if self.workspace:
            self.workspace.check_writable()

    def deliver(self, experiment: "tl.Experiment") -> None:
        """Print the experiment even if saving fails, and save it even if the pipe is closed."""
        for_shell = experiment.worded(as_flag)
        try:
            if self.json:
                result_as_json(for_shell.summary())
            else:
                result(str(for_shell))
        finally:
            self._save(experiment)

    def deliver_together(self, experiments: Mapping[str, "tl.Experiment"]) -> None:
        """Print experiments side by side, and save each under its name."""
        from tokenloom.experiments import overlay

        together = overlay(experiments.values())
        try:
            if self.json:
                each = {name: one.worded(as_flag).summary() for name, one in experiments.items()}
                result_as_json({"experiments": each, "warnings": together.warnings})
            else:
                result(str(together))
        finally:
            for name, experiment in experiments.items():
                report = self.report and self.report.with_stem(f"{self.report.stem}-{name}")
                folder = self.folder and self.folder / name
                replace(self, folder=folder, report=report)._save(experiment)

    def _save(self, experiment: "tl.Experiment") -> None:
        with save_or_fall_back(experiment.save):
            if self.folder:
                experiment.save(self.folder, overwrite=self.overwrite)
                note(f"Saved the experiment in {self.folder}")
            if self.workspace:
                entry = self.workspace.add_experiment(experiment)
                note(f"Saved the experiment for the app in {entry.folder}")
        if report := self.report:
            with save_or_fall_back(lambda folder: experiment.report(folder / report.name)):
                experiment.report(report, overwrite=self.overwrite)
            note(f"Wrote the report to {report}")
