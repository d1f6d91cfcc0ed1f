"""Comparing tokenizers on held-out text, and looking closely at one."""

from tokenloom.experiments.experiment import overlay
from tokenloom.experiments.vocabulary import survey

__all__ = ["overlay", "survey"]
