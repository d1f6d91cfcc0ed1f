"""What a benchmark is, and how one side of it is timed."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

Check = Callable[[], int | None]
"""A figure that every side must agree on, worked out off the clock. None if it cannot compare."""
Work = Callable[[], Check]
Side = Callable[[], Work]
"""Loads the input, off the clock, and gives the work to time."""

_SLOW_SECONDS = 30


@dataclass(frozen=True)
class Job:
    name: str
    ours: Side
    peers: Mapping[str, Side]
    must: float
    """The least ratio of the fastest peer's time to ours."""
    tolerance: float = 0
    peers_need_old_tokenizers: bool = False
    forget: Callable[[], None] = lambda: None
    """Called before each run, so that none gains from what an earlier one remembered."""


class Timing(NamedTuple):
    seconds: float
    peak_megabytes: float
    figure: int | None


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def time_side(side: Side, forget: Callable[[], None]) -> Timing:
    """The median of three runs after one to warm up. Warmth is lost on slow work: it runs once."""
    work = side()
    times: list[float] = []
    while len(times) < 4 and not (times and times[0] > _SLOW_SECONDS):
        check: Check | None = None  # The last result must not count toward this run's memory.
        forget()
        started = time.perf_counter()
        check = work()
        times.append(time.perf_counter() - started)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return Timing(statistics.median(times[1:] or times), megabytes, check() if check else None)
