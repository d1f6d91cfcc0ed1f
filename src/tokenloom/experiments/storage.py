"""Saving an experiment as a folder, and reading it back.

experiment.json      what was asked for, any scores, and what is recommended
measurements.json    the counts behind every metric
tokenizers/<name>/   each tokenizer
held_out/            a sample of the held-out documents
standouts/           the held-out documents that stand out

Format version 2 added the planned model, the scores and the standouts.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenloom.atomic import AnyPath, claim, new_file, new_folder, safe_name
from tokenloom.corpus import Corpus
from tokenloom.errors import TokenloomError
from tokenloom.experiments.metrics import Counts, Measurement, Settings, TokenizerInfo
from tokenloom.experiments.planned_model import PlannedModel
from tokenloom.experiments.results import ExperimentData, Recommendation
from tokenloom.experiments.scores import Budget, Score
from tokenloom.experiments.summary import summary_text, summary_values
from tokenloom.manifests import EXPERIMENT_MANIFEST, EXPERIMENT_TOKENIZERS, check_format_version
from tokenloom.tokenizer import Tokenizer, load_tokenizer

FORMAT_VERSION = 2

_MEASUREMENTS = "measurements.json"
_HELD_OUT = "held_out"
_STANDOUTS = "standouts"
_STORED_AS_THEY_ARE = (
    "name",
    "created",
    "corpus_name",
    "options",
    "method",
    "notes",
    "failures",
    "held_out_fingerprint",
    "corpus_fingerprint",
    "distinct_bytes",
    "trained_on_bytes",
)
"""The fields of `ExperimentData` that the manifest holds unchanged, under the same names."""


def write_experiment(experiment: ExperimentData, folder: AnyPath, *, overwrite: bool) -> None:
    """Save an experiment as a folder, which appears whole or not at all."""
    target = Path(folder).expanduser()
    measurements = list(map(_measurement_as_stored, experiment.measurements.values()))
    counts = {"tokenizers": measurements, "curves": experiment.curves}
    with new_folder(target, overwrite=overwrite, replaces=lambda: [target / _STANDOUTS]) as draft:
        _refuse_to_replace_other_folders(target)
        for name, tokenizer in experiment.tokenizers.items():
            tokenizer.save(draft / EXPERIMENT_TOKENIZERS / name)
        experiment.held_out.save(draft / _HELD_OUT)
        if experiment.standouts:
            experiment.standouts.save(draft / _STANDOUTS)
        (draft / _MEASUREMENTS).write_text(json.dumps(counts, default=vars), encoding="utf-8")
        (draft / EXPERIMENT_MANIFEST).write_text(_manifest(experiment), encoding="utf-8")


def write_scores(experiment: ExperimentData, folder: Path) -> None:
    """Put an experiment's scores in the folder that it was read from. One file changes, at once."""
    with claim(folder), new_file(folder / EXPERIMENT_MANIFEST, overwrite=True) as draft:
        saved = json.loads((folder / EXPERIMENT_MANIFEST).read_bytes())
        keys = ("created", "held_out_fingerprint")
        if any(saved[key] != getattr(experiment, key) for key in keys):
            raise TokenloomError(
                "now holds another experiment than the one that was scored.", place=folder
            )
        draft.write_text(_manifest(experiment), encoding="utf-8")


def _manifest(experiment: ExperimentData) -> str:
    chosen = experiment.recommendation
    manifest = {
        "format_version": FORMAT_VERSION,
        "recommended": chosen and chosen.name,
        "reason": chosen and chosen.reason,
        "advice": chosen.advice if chosen else [],
        "settings": experiment.settings,
        **{key: getattr(experiment, key) for key in _STORED_AS_THEY_ARE},
        "has_standouts": experiment.standouts is not None,
        "budget": experiment.budget,
        "scores": {
            name: each.scores for name, each in experiment.measurements.items() if each.scores
        },
    }
    return json.dumps(manifest, indent=2, default=vars)


def read_experiment(folder: Path) -> ExperimentData:
    """Read a saved experiment, and raise a `TokenloomError` if it is missing or damaged."""
    if not (folder / EXPERIMENT_MANIFEST).is_file():
        raise TokenloomError(
            f"is not a saved experiment: it has no {EXPERIMENT_MANIFEST}. "
            "Name a folder that experiment.save or tokenloom compare -o wrote.",
            place=folder,
        )
    try:
        experiment = ExperimentData(**_read_fields(folder))
        # Computing every metric now finds any damage here, where the error can name the folder.
        summary_values(experiment)
        summary_text(experiment)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise TokenloomError(
            f"The experiment in {folder} is damaged ({type(error).__name__}: {error}). "
            "Restore it from a copy, or run the comparison again."
        ) from error
    return experiment


def held_out_texts_of(source: AnyPath) -> list[str]:
    """Give the held-out sample of the experiment that `source` is, or is a tokenizer of.

    For any other source the list is empty.
    """
    path = Path(source).expanduser().resolve()
    owners = [
        path,
        *(above.parent for above in path.parents[:2] if above.name == EXPERIMENT_TOKENIZERS),
    ]
    for folder in owners:
        if (folder / EXPERIMENT_MANIFEST).is_file():
            return Corpus.load(folder / _HELD_OUT).texts()
    return []


def _refuse_to_replace_other_folders(folder: Path) -> None:
    """Refuse a folder that is no experiment but has a subfolder named like one of ours.

    Overwriting would replace those whole, and the names are common enough to be the user's own.
    """
    for name in (EXPERIMENT_TOKENIZERS, _HELD_OUT, _STANDOUTS):
        if (folder / name).exists() and not (folder / EXPERIMENT_MANIFEST).exists():
            raise TokenloomError(
                f"is not part of an experiment, and saving one in {folder} would "
                "replace it. Choose another folder.",
                place=folder / name,
            )


def _read_fields(folder: Path) -> dict[str, Any]:
    """Read the arguments of `ExperimentData` from a folder."""
    manifest = json.loads((folder / EXPERIMENT_MANIFEST).read_bytes())
    check_format_version(manifest, FORMAT_VERSION, f"The experiment in {folder}")
    counts = json.loads((folder / _MEASUREMENTS).read_bytes())
    if manifest["format_version"] == 1:
        _upgrade_from_version_1(manifest, counts)
    stored = (_measurement_from_stored(each, manifest["scores"]) for each in counts["tokenizers"])
    measurements = {each.info.name: each for each in stored}
    if not measurements:
        raise ValueError("it lists no tokenizer")
    for name in measurements:
        if name != safe_name(name) or not (folder / EXPERIMENT_TOKENIZERS / name).is_dir():
            raise ValueError(f'it has no tokenizer "{name}"')
    if (chosen := manifest["recommended"]) not in (None, *measurements):
        raise ValueError(f'it has no tokenizer "{chosen}"')
    return {
        **{key: manifest[key] for key in _STORED_AS_THEY_ARE},
        "recommendation": chosen
        and Recommendation(chosen, manifest["reason"], tuple(manifest["advice"])),
        "budget": manifest["budget"] and Budget(**manifest["budget"]),
        "settings": _settings_from_stored(**manifest["settings"]),
        "measurements": measurements,
        "curves": {family: list(map(tuple, rows)) for family, rows in counts["curves"].items()},
        "tokenizers": _SavedTokenizers(
            folder.absolute() / EXPERIMENT_TOKENIZERS, tuple(measurements)
        ),
        "held_out": Corpus.load(folder / _HELD_OUT),
        "standouts": Corpus.load(folder / _STANDOUTS) if manifest["has_standouts"] else None,
    }


def _upgrade_from_version_1(manifest: dict[str, Any], counts: dict[str, Any]) -> None:
    """Fill in, in place, what version 1 did not store. Its recommendation stays as it was saved."""
    manifest |= dict.fromkeys(
        ["corpus_fingerprint", "distinct_bytes", "trained_on_bytes", "budget"]
    )
    manifest |= {"advice": [], "scores": {}, "has_standouts": False}
    settings = manifest["settings"]
    # The default width was stored as if it had been given, which would hold it for any model.
    if settings["model_width"] == PlannedModel.of(None, None).width:
        settings["model_width"] = None
    # Text was parallel only if every group had every document.
    for measurement in counts["tokenizers"] if settings["reference_group"] else ():
        for each in (measurement["total"], *measurement["groups"].values()):
            each["shared_tokens"] = each["tokens"]


def _settings_from_stored(reference_group: str | None, **numbers: int | None) -> Settings:
    return Settings(reference_group=reference_group).updated(**numbers)


def _measurement_as_stored(measurement: Measurement) -> dict[str, Any]:
    """Give a measurement under the keys of the stored format, which differ from its fields."""
    return {
        "identity": measurement.info,
        "total": measurement.total,
        "groups": measurement.groups,
        "encoding_seconds": measurement.encoding_seconds,
    }


def _measurement_from_stored(stored: Mapping[str, Any], scores: Mapping[str, Any]) -> Measurement:
    return Measurement(
        TokenizerInfo(**stored["identity"]),
        Counts(**stored["total"]),
        {group: Counts(**counts) for group, counts in stored["groups"].items()},
        stored["encoding_seconds"],
        tuple(
            Score(**each | {"curve": list(map(tuple, each["curve"]))})
            for each in scores.get(stored["identity"]["name"], ())
        ),
    )


@dataclass(frozen=True, eq=False)
class _SavedTokenizers(Mapping[str, Tokenizer]):
    """A saved experiment's tokenizers. Each is read on first use, since most views need none."""

    folder: Path
    names: tuple[str, ...]
    opened: dict[str, Tokenizer] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Tokenizer:
        if name not in self.names:
            raise KeyError(name)
        if name not in self.opened:
            self.opened[name] = load_tokenizer(self.folder / name)
        return self.opened[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
