"""Training tokenizers on a corpus. numba is imported only once a kernel is needed."""

from tokenloom.training.algorithms import ALGORITHMS, Algorithm

__all__ = ["ALGORITHMS", "Algorithm"]
