"""Texts to start from: ready examples, and documents of the open tokenizer's corpus."""

import random
from collections.abc import Mapping

import streamlit as st

from tokenloom import ui
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.ui.explore.choosing import write_url
from tokenloom.ui.explore.desk import current_desk, put_text
from tokenloom.ui.explore.example_texts import EXAMPLES
from tokenloom.ui.opening import documents_for

_RANDOM = "A random document"
_WORST = "A worst-compressed document"


def offer_examples(domain: str, tokenizers: Mapping[str, Tokenizer]) -> None:
    """A change of domain brings its first example, but never in place of the user's own text."""
    examples, desk = EXAMPLES[domain], current_desk()
    suited = [name for name, tokenizer in tokenizers.items() if tokenizer.domain == domain]
    choice = st.menu_button("Examples", [*examples, _RANDOM, _WORST], icon=":material/article:")
    if choice in (_RANDOM, _WORST):
        reference = suited[0] if suited else f"starter/{domain}"
        with ui.errors_shown(), st.spinner("Reading the documents"):
            tokenizer = next(iter(tokenizers.values()), None) if not suited else None
            text, source = _document(choice, reference, tokenizer or ui.open_tokenizer(reference))
            put_text(text, source, domain)
            write_url("example", [])
    elif choice:
        put_text(examples[choice], choice, domain)
        write_url("example", [choice])
    elif desk.domain != domain and (desk.source or not desk.text):
        in_url = st.query_params.get("example", "")
        title = in_url if in_url in examples else next(iter(examples))
        put_text(examples[title], title, domain)
        write_url("example", [title] if title == in_url else [])


def _document(choice: str, reference: str, tokenizer: Tokenizer) -> tuple[str, str]:
    """Its text, and where it is from. Asking for the worst again gives the next worst."""
    from tokenloom.experiments import worst_compressed

    corpus, origin = documents_for(reference)
    if not len(corpus):
        raise TokenloomError(f"There is nothing to show among {origin}. Choose an example.")
    if choice == _RANDOM:
        row = corpus.head(len(corpus)).row(random.randrange(len(corpus)), named=True)
        return row["text"], f"{row['name']}, from {origin}"
    worst = worst_compressed(tokenizer, corpus)
    documents = [
        (text, f"{name}, number {rank} of the worst in {origin}")
        for rank, (name, text) in enumerate(zip(worst["name"], worst["text"], strict=True), 1)
    ]
    sources = [source for _, source in documents]
    last = current_desk().source
    return documents[(sources.index(last) + 1) % len(documents) if last in sources else 0]
