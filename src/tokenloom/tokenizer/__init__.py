"""Tokenizers: encoding, splitting, loading and exporting."""

from tokenloom.tokenizer.chat_split import ChatSplit
from tokenloom.tokenizer.config import CHAT_TEMPLATES
from tokenloom.tokenizer.formats import FORMATS
from tokenloom.tokenizer.load import load_tokenizer
from tokenloom.tokenizer.split import Split, side_by_side
from tokenloom.tokenizer.tokenizer import Tokenizer

__all__ = [
    "CHAT_TEMPLATES",
    "FORMATS",
    "ChatSplit",
    "Split",
    "Tokenizer",
    "load_tokenizer",
    "side_by_side",
]
