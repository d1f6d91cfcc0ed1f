"""Getting the kernels ready, so that the wait has a name and is no part of a training's time."""

from functools import cache

import numpy as np
import polars as pl

from tokenloom.progress import reported_to, stage
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.training.cutting import count_between_seams
from tokenloom.training.merging import learn_merges


@cache
def warm_up() -> None:
    """numba takes some seconds the first time on a machine, and then keeps its work on disk."""
    with stage("Compiling the trainer, once") as advance, reported_to(lambda *_: None):
        count_between_seams(pl.Series(["warm up"]), BOUNDARIES["word"])
        advance(0.4)
        learn_merges([b"a"], np.array([0, 0]), np.array([0, 2]), np.array([[1]]), limit=1)
