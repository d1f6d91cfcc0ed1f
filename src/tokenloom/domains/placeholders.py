"""The words that preparing leaves exactly as they are, in assembly and LODA alike."""

import re
from functools import lru_cache

ADDRESS = "ADDR"

_ALWAYS = (
    r"<\|[^\s|]+\|>",
    r"\[(?:PAD|UNK|SEP|CLS|MASK)\]",
    r"<[A-Z][A-Z0-9_]*>",
    rf"(?<![\w.]){ADDRESS}(?![\w.])",
)


@lru_cache
def placeholders(special_tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Finds them, in one group so that `split` keeps them.

    >>> placeholders(("Ext",)).findall("call Ext <FUNC> [MASK] ADDR ADDRESS")
    ['Ext', '<FUNC>', '[MASK]', 'ADDR']
    """
    longest_first = sorted(filter(str.strip, special_tokens), key=len, reverse=True)
    return re.compile(f"({'|'.join([*map(re.escape, longest_first), *_ALWAYS])})")
