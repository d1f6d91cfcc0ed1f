"""Tokenizers: encoding, splitting, loading and exporting."""

from tokenloom.tokenizer.backends import Token
from tokenloom.tokenizer.formats import FORMATS
from tokenloom.tokenizer.load import STARTERS, load_tokenizer
from tokenloom.tokenizer.metadata import Metadata
from tokenloom.tokenizer.spans import Piece
from tokenloom.tokenizer.split import Split, side_by_side
from tokenloom.tokenizer.tokenizer import Tokenizer

__all__ = [
    "FORMATS",
    "STARTERS",
    "Metadata",
    "Piece",
    "Split",
    "Token",
    "Tokenizer",
    "load_tokenizer",
    "side_by_side",
]
