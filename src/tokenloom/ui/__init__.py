"""What the app's pages share. It is light to import, as the first screen waits for it."""

from tokenloom.ui.loaders import (
    keep_named_tokenizer,
    keep_uploaded_tokenizer,
    open_tokenizer,
    tokenizer_choices,
)
from tokenloom.ui.messages import (
    as_text,
    errors_shown,
    paths_allowed,
    show_caption,
    show_error,
    show_note,
    show_warning,
)
from tokenloom.ui.page import start_page
from tokenloom.ui.state import PAGES

__all__ = [
    "PAGES",
    "as_text",
    "errors_shown",
    "keep_named_tokenizer",
    "keep_uploaded_tokenizer",
    "open_tokenizer",
    "paths_allowed",
    "show_caption",
    "show_error",
    "show_note",
    "show_warning",
    "start_page",
    "tokenizer_choices",
]
