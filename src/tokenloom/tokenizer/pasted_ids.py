"""Ids as people type them, or paste them from Python, NumPy and PyTorch."""

import re

from tokenloom.errors import TokenloomError

_WRAPPING = re.compile(r"\b(?:dtype|device)=[^,)]*|\b(?:tensor|array|np\.u?int\d+)\(|[,;()]")
_INNERMOST_LIST = re.compile(r"\[([^][]*)\]")
_ID = re.compile(r"-?[0-9]{1,18}")


def samples_in(typed: str) -> list[list[int]]:
    r"""A sample is a line of ids, or a list in brackets however many lines it takes.

    >>> samples_in("5 6\n7, 8\n"), samples_in("tensor([[5,\n 6], [7, 8]], device='cuda:0')")
    ([[5, 6], [7, 8]], [[5, 6], [7, 8]])
    """
    samples: list[str] = []
    for place, stretch in enumerate(_INNERMOST_LIST.split(_WRAPPING.sub(" ", typed))):
        samples += [stretch] if place % 2 else stretch.splitlines()
    rows = [row for sample in samples if (row := re.findall(r"[^][\s]+", sample))]
    for number, row in enumerate(rows, start=1):
        if wrong := next((word for word in row if not _ID.fullmatch(word)), None):
            where = f"In sample {number:,}, " * (len(rows) > 1)
            raise TokenloomError(
                f'{where}"{wrong[:40]}" is not an id. Give whole numbers, with spaces or commas '
                "between them."
            )
    return [list(map(int, row)) for row in rows]
