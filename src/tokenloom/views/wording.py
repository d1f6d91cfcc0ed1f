"""Numbers as they read in a sentence or a table."""

import math


def noun(count: int, singular: str) -> str:
    return singular if count == 1 else f"{singular}s"


def counted(count: int, singular: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "unknown token")
    ('1 row', '1,200 unknown tokens')
    """
    return f"{count:,} {noun(count, singular)}"


def figure_text(value: float | None, number_format: str) -> str:
    """A share is never rounded to all or nothing.

    >>> [figure_text(share, ".1%") for share in (1, 0.9999, 0.5, 0.0001, None)]
    ['100.0%', '>99.9%', '50.0%', '<0.1%', '–']
    """
    if value is None or math.isnan(value):
        return "–"
    if number_format == ".1%" and 0 < value < 1 and not 0.001 <= value <= 0.999:
        return "<0.1%" if value < 0.001 else ">99.9%"
    return format(value, number_format)
