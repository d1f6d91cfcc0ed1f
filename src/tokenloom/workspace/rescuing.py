"""Finished work that cannot be saved where it was meant to go."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tokenloom.errors import TokenloomError


@contextmanager
def rescued_by(save: Callable[[Path], object]) -> Iterator[None]:
    """If the block cannot save, try the temporary folder, which is often on another disk."""
    try:
        yield
    except TokenloomError as error:
        if refuge := _refuge(save):
            raise TokenloomError(
                f"{error} The result is in {refuge} instead: move it somewhere lasting."
            ) from error
        raise


def _refuge(save: Callable[[Path], object]) -> Path | None:
    with suppress(OSError):
        folder = Path(tempfile.mkdtemp(prefix="tokenloom-"))
        with suppress(TokenloomError):
            save(folder)
            return folder
        folder.rmdir()
    return None
