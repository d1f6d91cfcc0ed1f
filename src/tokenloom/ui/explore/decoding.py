"""Pasted ids as text or, for LODA, as programs."""

import re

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
    body = facts_html({"tokens": len(ids), "bytes": len(text.encode())})
    if domain == "loda" and tokenizer.domain != "assembly":
        # Imported late, as it brings pyarrow with it.
        from tokenloom.datasets import decode_programs

        valid, rejected = decode_programs(tokenizer, ids)
        blocks = [("A valid program:", False, program) for program in valid]
        blocks += [(f"Not a valid program: {bad.reason}", True, bad.text) for bad in rejected]
        shown = "".join(
            notes_html([verdict], warning=is_bad) + _block(program, whitespace)
            for verdict, is_bad, program in blocks
        )
    else:
        shown = _block(text, whitespace) if ids else ""
    empty = '<p class="tl-empty">Paste ids to see the text that they stand for.</p>'
    body += f'<div class="tl-text">{shown}</div>' if shown else empty
    return card_html(tokenizer.name, body, kind=f"{tokenizer.vocab_size:,} entries")


def _block(text: str, whitespace: bool) -> str:
    return f'<div class="tl-decoded">{text_html(text, whitespace=whitespace)}</div>'
