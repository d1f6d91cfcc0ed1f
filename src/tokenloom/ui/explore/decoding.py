"""Pasted ids as text or, for LODA, as programs."""

import re

from tokenloom.domains.loda import indented, why_invalid
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.views.cards import card_html, facts_html, notes_html
from tokenloom.views.characters import text_html

# What Python, NumPy and PyTorch print round a list of numbers.
_WRAPPING = re.compile(r"\b(?:dtype|device)=[^,)]*|\b(?:tensor|array|np\.u?int\d+)\(|[,;()\[\]]")


def read_ids(typed: str) -> list[int]:
    """Ids as people paste them.

    >>> read_ids("tensor([[12, 7]], device='cuda:0')")
    [12, 7]
    """
    words = _WRAPPING.sub(" ", typed).split()
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,18}", word):
            raise TokenloomError(
                f'"{word[:40]}" is not an id. Give whole numbers with commas or spaces between.'
            )
    return [int(word) for word in words]


def decoded_html(tokenizer: Tokenizer, typed: str, domain: str, whitespace: bool) -> str:
    ids = read_ids(typed)
    text = tokenizer.restore(tokenizer.decode(ids))
    verdict = ""
    if domain == "loda" and ids:
        reason = why_invalid(text)
        text = text if reason else indented(text)
        note = f"This is not a valid program. {reason}" if reason else "This is a valid program."
        verdict = notes_html([note], warning=bool(reason))
    shown = f'<div class="tl-text tl-decoded">{text_html(text, whitespace=whitespace)}</div>'
    empty = '<p class="tl-empty">Paste ids to see the text that they stand for.</p>'
    counts = facts_html({"tokens": len(ids), "bytes": len(text.encode())})
    body = counts + verdict + (shown if ids else empty)
    return card_html(tokenizer.name, body, kind=f"{tokenizer.vocab_size:,} entries")
