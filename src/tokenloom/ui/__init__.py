"""What the app's pages share. It is light to import, as the first screen waits for it."""

from tokenloom.ui.messages import (
    as_text,
    errors_shown,
    show_caption,
    show_error,
    show_note,
    show_warning,
)
from tokenloom.ui.opening import (
    keep_named_tokenizer,
    keep_uploaded_tokenizer,
    open_tokenizer,
    tokenizer_choices,
)
from tokenloom.ui.page import start_page
from tokenloom.ui.places import PAGES
from tokenloom.ui.serving import paths_allowed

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
