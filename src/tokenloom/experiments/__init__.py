"""Comparing tokenizers on held-out text, and looking closely at one."""

from tokenloom.experiments.comparison import DEFAULT_SIZES, compare, default_algorithms
from tokenloom.experiments.documents import Difference, worst_compressed
from tokenloom.experiments.experiment import Experiment, load_experiment
from tokenloom.experiments.findings import Finding, Findings
from tokenloom.experiments.health import CHECKS, check
from tokenloom.experiments.metrics import METRICS, Metric
from tokenloom.experiments.overlays import Overlay, overlay
from tokenloom.experiments.recommendation import Recommendation
from tokenloom.experiments.storage import held_out_beside
from tokenloom.experiments.surveys import Survey, survey

__all__ = [
    "CHECKS",
    "DEFAULT_SIZES",
    "METRICS",
    "Difference",
    "Experiment",
    "Finding",
    "Findings",
    "Metric",
    "Overlay",
    "Recommendation",
    "Survey",
    "check",
    "compare",
    "default_algorithms",
    "held_out_beside",
    "load_experiment",
    "overlay",
    "survey",
    "worst_compressed",
]
