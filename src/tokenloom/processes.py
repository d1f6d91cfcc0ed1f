"""Child processes for native code that can crash, hang or print.

loky starts them without importing the user's script again, so no `__main__` guard is needed.
"""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import loky

from tokenloom.errors import TokenloomError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class CrashError(TokenloomError):
    """A child process died. Callers say what it was working on."""


def run_alone(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Call `function` in a process of its own, which Ctrl-C ends at once."""
    child = loky.ProcessPoolExecutor(max_workers=1)
    try:
        result: Result = child.submit(function, *args, **kwargs).result()
    except loky.BrokenProcessPool as error:
        raise CrashError("The process that did the work crashed or ran out of memory.") from error
    finally:
        child.shutdown(kill_workers=True)
    return result
