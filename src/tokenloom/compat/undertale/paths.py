"""Undertale's rules for the paths that its steps take and give."""

from collections.abc import Iterable
from pathlib import Path

from tokenloom.atomic import AnyPath, new_file
from tokenloom.compat.errors import CompatFileNotFoundError, CompatValueError
from tokenloom.errors import TokenloomError


class PathDoesNotExist(TokenloomError):  # noqa: N818 (Undertale's name)
    pass


def input_path(path: AnyPath) -> Path:
    source = Path(path).expanduser().absolute()
    if not source.exists():
        raise PathDoesNotExist(f"{source} does not exist.")
    return source


def output_path(path: AnyPath, sources: Iterable[Path] = (), *, suffix: str | None = None) -> Path:
    """An older output is replaced, so it must not be something that the step reads."""
    target = Path(path).expanduser().absolute()
    if suffix:
        target = target.with_suffix(suffix)
    if not target.parent.is_dir():
        raise CompatFileNotFoundError(f"There is no folder {target.parent}. Make it first.")
    for source in sources:
        if any(place.exists() and place.samefile(source) for place in (target, *target.parents)):
            raise CompatValueError(f"{target} is part of the input. Choose another output.")
    return target


def write(target: Path, data: bytes) -> str:
    with new_file(target, overwrite=True) as draft:
        draft.write_bytes(data)
    return str(target)
