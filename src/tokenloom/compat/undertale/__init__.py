"""Undertale's `undertale.models.tokenizer`: count, merge, train and tokenize, file to file."""

from tokenloom.compat.undertale.counts import merge_preprocessed_tokens, preprocess_tokens
from tokenloom.compat.undertale.dataset import SchemaError
from tokenloom.compat.undertale.paths import PathDoesNotExist
from tokenloom.compat.undertale.tokenizer_file import load, save, train_tokenizer
from tokenloom.compat.undertale.tokenizing import tokenize
from tokenloom.tokenizer.formats.undertale import FIRST_TOKENS

__all__ = [
    "SPECIAL_TOKENS",
    "TOKEN_CLASSIFY",
    "TOKEN_MASK",
    "TOKEN_NEXT",
    "TOKEN_PAD",
    "TOKEN_SEPARATOR",
    "TOKEN_UNKNOWN",
    "PathDoesNotExist",
    "SchemaError",
    "load",
    "merge_preprocessed_tokens",
    "preprocess_tokens",
    "save",
    "tokenize",
    "train_tokenizer",
]

SPECIAL_TOKENS = list(FIRST_TOKENS)
TOKEN_PAD, TOKEN_UNKNOWN, TOKEN_SEPARATOR, TOKEN_CLASSIFY, TOKEN_MASK, TOKEN_NEXT = FIRST_TOKENS
