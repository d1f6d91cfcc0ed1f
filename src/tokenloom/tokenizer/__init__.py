"""Tokenizers: encoding, splitting, loading and exporting."""

from tokenloom.tokenizer.facts import Facts
from tokenloom.tokenizer.formats import FORMATS
from tokenloom.tokenizer.loading import STARTERS, load_tokenizer
from tokenloom.tokenizer.split import Piece, Split, side_by_side
from tokenloom.tokenizer.tokenizer import Tokenizer
from tokenloom.tokenizer.tokens import Token

__all__ = [
    "FORMATS",
    "STARTERS",
    "Facts",
    "Piece",
    "Split",
    "Token",
    "Tokenizer",
    "load_tokenizer",
    "side_by_side",
]
