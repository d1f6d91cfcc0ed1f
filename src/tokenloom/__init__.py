"""A workbench for choosing a tokenizer for assembly, LODA programs or text."""

from importlib import import_module
from typing import TYPE_CHECKING

from tokenloom.errors import TokenloomError

if TYPE_CHECKING:
    from tokenloom.adapting.adapt import adapt_model
    from tokenloom.adapting.extend import extend
    from tokenloom.adapting.prune import prune
    from tokenloom.corpus import Corpus, mix, read_corpus
    from tokenloom.datasets import decode_programs, encode_corpus
    from tokenloom.experiments.compare import compare
    from tokenloom.experiments.experiment import Experiment, load_experiment
    from tokenloom.experiments.health import check
    from tokenloom.experiments.scoring import score
    from tokenloom.tokenizer import Split, Tokenizer, load_tokenizer, side_by_side
    from tokenloom.training.train import train
    from tokenloom.workspace import Workspace

__all__ = [
    "Corpus",
    "Experiment",
    "Split",
    "Tokenizer",
    "TokenloomError",
    "Workspace",
    "adapt_model",
    "check",
    "compare",
    "decode_programs",
    "encode_corpus",
    "extend",
    "load_experiment",
    "load_tokenizer",
    "mix",
    "prune",
    "read_corpus",
    "score",
    "side_by_side",
    "train",
]

_NAMES_BY_MODULE = {
    "adapting.adapt": ("adapt_model",),
    "adapting.extend": ("extend",),
    "adapting.prune": ("prune",),
    "corpus": ("Corpus", "mix", "read_corpus"),
    "datasets": ("decode_programs", "encode_corpus"),
    "experiments.compare": ("compare",),
    "experiments.experiment": ("Experiment", "load_experiment"),
    "experiments.health": ("check",),
    "experiments.scoring": ("score",),
    "tokenizer": ("Split", "Tokenizer", "load_tokenizer", "side_by_side"),
    "training.train": ("train",),
    "workspace": ("Workspace",),
}


def __getattr__(name: str) -> object:
    """Import a public name on first use, so `import tokenloom` and `--help` are instant."""
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"tokenloom.{module}"), name)
    raise AttributeError(f"module 'tokenloom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
