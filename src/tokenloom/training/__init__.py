"""From a corpus to tokenizers. numba is imported only once a kernel is needed."""

from tokenloom.training.algorithms import ALGORITHMS, Algorithm
from tokenloom.training.extension import extend
from tokenloom.training.run import Run, train, train_sizes
from tokenloom.training.warming import warm_up

__all__ = ["ALGORITHMS", "Algorithm", "Run", "extend", "train", "train_sizes", "warm_up"]
