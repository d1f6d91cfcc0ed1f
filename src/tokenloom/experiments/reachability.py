"""Tokens that take up an id although no input produces them."""

from __future__ import annotations

from collections.abc import Set
from itertools import product

from tokenloom.tokenizer import Token, Tokenizer

# A token may need to continue a word, start one, or stand before more of its kind. Rare letters
# serve best, as they seldom join the token.
_BEFORE = ("", " ", "\n", "q", "Q", "z", "j", "qx", "0", "7", "(", "~", "ж", "龘")
_AFTER = ("", " ", "\n", "q", "7", " q")


def unreachable_tokens(tokenizer: Tokenizer, produced: Set[int]) -> list[Token]:
    """The learned tokens that their own text does not give, alone or between other characters.

    `produced` are ids already seen in real text. Tokens that hold part of a character have no
    text to try, and are taken on trust.
    """
    counts = tokenizer.facts.token_counts
    suspects = [
        token
        for token in tokenizer.tokens
        if token.kind == "learned"
        and token.id not in produced
        and not (counts and counts[token.id])
        and token.text.encode() == token.bytes
    ]
    for before, after in product(_BEFORE, _AFTER):
        encoded = tokenizer.encode_batch(before + token.text + after for token in suspects)
        seen = set(encoded.ids.tolist())
        suspects = [token for token in suspects if token.id not in seen]
    return suspects
