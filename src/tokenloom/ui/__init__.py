"""The Streamlit app's widgets. The pages, `app.py` and `pages/`, only lay them out.

Each page has a module of its name here. This file exports what the pages share, and must stay
quick to import, as the first screen waits for it.
"""

from tokenloom.ui.fields import Form
from tokenloom.ui.loaders import keep_named_tokenizer, open_tokenizer, tokenizer_choices
from tokenloom.ui.messages import as_text, errors_shown
from tokenloom.ui.page import start_page
from tokenloom.ui.state import PAGES

__all__ = [
    "PAGES",
    "Form",
    "as_text",
    "errors_shown",
    "keep_named_tokenizer",
    "open_tokenizer",
    "start_page",
    "tokenizer_choices",
]
