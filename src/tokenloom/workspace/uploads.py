"""Files that came through the browser, whose names are not to be trusted."""

import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

FILES = "files"
"""The folder of an upload that holds its files, apart from its label."""

# What Windows allows in no name. Elsewhere a name is kept as it is, since it becomes a group.
_FORBIDDEN = r'[\x00-\x1f<>:"|?*]|[. ]$|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))'
_LONGEST_NAME_BYTES = 240


def write_uploads(files: Iterable[tuple[str, bytes]], folder: Path) -> list[Path]:
    """Write each (name, contents) inside `folder`, keeping the folders that the names hold."""
    written = []
    for name, contents in files:
        parts = [_storable(part) for part in re.split(r"[/\\]", name) if part.strip(".")]
        wanted = folder.joinpath(*parts or ["upload"])
        numbered = (wanted.with_name(f"{n}-{wanted.name}") if n > 1 else wanted for n in count(1))
        path = next(path for path in numbered if not path.exists())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        written.append(path)
    return written


def _storable(name: str) -> str:
    name = re.sub(_FORBIDDEN if os.name == "nt" else "\0", "_", name)
    # The end is kept, because the suffix says how to read the file.
    return name.encode(errors="replace")[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
