"""The Explore page's controls: the domain, the tokenizers, the examples and the options."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import streamlit as st

from tokenloom import ui
from tokenloom.domains import DEFAULT_DOMAIN, DOMAINS, domain_named
from tokenloom.domains.domain import Preparation
from tokenloom.domains.preparations import (
    parse_preparation,
    preparation_names,
    preparing_options,
)
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.drawing import COLOURS
from tokenloom.tokenizer.load import starters
from tokenloom.ui.explore.state import (
    current_state,
    follow_link_and_domain,
    put_text,
    replaced_texts,
    restore_text,
)
from tokenloom.ui.fields import Form
from tokenloom.ui.loaders import documents_for
from tokenloom.ui.messages import show_error_toast
from tokenloom.ui.state import choices, choose
from tokenloom.ui.widgets import add_tokenizer

MOST_TOKENIZERS = 4

_WELL_KNOWN = {
    "Qwen3": "Qwen/Qwen3-0.6B",
    "GPT-2": "openai-community/gpt2",
    "BERT": "google-bert/bert-base-uncased",
    "T5": "google-t5/t5-small",
}

_WITH_A_LIMIT = Preparation(mask_numbers=255)
_RANDOM = "A random document"
_WORST = "A worst-compressed document"


class DisplayOptions(NamedTuple):
    """How the tokens are drawn."""

    colour: str
    whitespace: bool
    plain: bool
    """Whether control tokens in the text are read as plain text."""


def pick_domain() -> str:
    """Show the choice of domain, which the text is prepared as."""
    default = _default_domain(_open_references())
    titles = {name: DOMAINS[name].title for name in sorted(DOMAINS)}
    return Form().segments("domain", "Domain", titles, default, on_change=change_domain)


def change_domain(domain: str) -> None:
    """Read the text as another domain, and swap the old one's starter tokenizer for its own."""
    references = _open_references()
    old, new = f"starter/{current_state().domain}", f"starter/{domain}"
    _set_open([new if name == old and new not in references else name for name in references])
    choose("Explore", domain=domain)


def pick_tokenizers() -> dict[str, Tokenizer]:
    """Show the menu of tokenizers, and give the chosen ones by reference."""
    form, tokenizers = Form(), {}
    references = form.several_saved(
        "tokenizer",
        "Tokenizers",
        ui.tokenizer_choices(),
        _open_references(),
        on_change=_set_open,
        max_selections=MOST_TOKENIZERS,
        placeholder="Choose up to four tokenizers",
        label_visibility="collapsed",
    )
    for reference in references:
        with form.noting_mistakes():
            tokenizers[reference] = ui.open_tokenizer(reference)
    for mistake in form.mistakes:
        show_error_toast(mistake)

    def open_too(new: str) -> None:
        _set_open([*[old for old in tokenizers if old != new][: MOST_TOKENIZERS - 1], new])

    if downloaded := _offer_well_known():
        open_too(downloaded)
        st.rerun()
    add_tokenizer(open_too)
    return tokenizers


def offer_examples(domain: str, tokenizers: Mapping[str, Tokenizer]) -> None:
    """Show the Examples menu, and the way back to a typed text that an example has replaced."""
    follow_link_and_domain(domain)
    examples = DOMAINS[domain].examples
    suited = [name for name, tokenizer in tokenizers.items() if tokenizer.domain == domain]
    choice = st.menu_button("Examples", [*examples, _RANDOM, _WORST], icon=":material/article:")
    if choice in (_RANDOM, _WORST):
        reference = suited[0] if suited else f"starter/{domain}"
        with ui.errors_shown(), st.spinner("Reading the documents"):
            tokenizer = next(iter(tokenizers.values()), None) if not suited else None
            text, source = _pick_document(
                choice, reference, tokenizer or ui.open_tokenizer(reference)
            )
            put_text(text, source, domain)
    elif choice:
        put_text(examples[choice], choice, domain)
    if replaced_texts() and st.button("Back to your text", icon=":material/undo:", type="tertiary"):
        restore_text(domain)
        st.rerun()


def pick_preparation(domain: str, tokenizers: Mapping[str, Tokenizer]) -> dict[str, Tokenizer]:
    """Offer the domain's ways to prepare the text. Give the tokenizers, set to the chosen one."""
    form = Form()
    if not preparing_options([DOMAINS[domain]]):
        return dict(tokenizers)
    wanted = None
    with suppress(TokenloomError):
        wanted = Preparation(**parse_preparation(form.get("prepare", "")))
    # A link can name any limit for numbers.
    has_limit = wanted and wanted.mask_numbers is not None
    names = preparation_names(DOMAINS[domain], wanted if wanted and has_limit else _WITH_A_LIMIT)
    labels = {"": "Prepared as in training"} | {name: name for name in names}
    name = form.menu("prepare", "Preparation", labels, label_visibility="collapsed", width=250)
    return {key: _prepared_as(each, name) if name else each for key, each in tokenizers.items()}


@lru_cache(maxsize=2 * MOST_TOKENIZERS)
def _prepared_as(tokenizer: Tokenizer, name: str) -> Tokenizer:
    preparation = replace(tokenizer.facts.preparation, **parse_preparation(name))
    return tokenizer.with_facts(preparation=preparation)


def pick_options() -> DisplayOptions:
    """Show the controls for how the tokens are drawn."""
    form = Form()
    st.caption("Colour by", width="content")
    return DisplayOptions(
        form.segments("colour", "Colour by", list(COLOURS)),
        form.switch("whitespace", "Show whitespace"),
        form.switch("plain", "Control tokens as plain text"),
    )


def _offer_well_known() -> str | None:
    """Show the menu of well-known tokenizers, and give the reference of one that is chosen."""
    name = st.menu_button("Well-known", list(_WELL_KNOWN), icon=":material/cloud_download:")
    if name:
        try:
            with st.spinner(f"Downloading {name}"):
                return ui.keep_named_tokenizer(_WELL_KNOWN[name])
        except TokenloomError as error:
            show_error_toast(error)
    return None


def _pick_document(choice: str, reference: str, tokenizer: Tokenizer) -> tuple[str, str]:
    """Pick a random or worst-compressed document, and give its text and where it is from.

    Asking for the worst again gives the next worst.
    """
    # Imported late, so that the first screen does not wait for it.
    from tokenloom.experiments.differences import worst_compressed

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
    last = current_state().source
    return documents[(sources.index(last) + 1) % len(documents) if last in sources else 0]


# The open tokenizers and their sizes


def chosen_sizes() -> dict[str, int]:
    """Give the sizes by reference. Each `size` belongs to the `tokenizer` in the same position."""
    sizes = {}
    for reference, size in zip(
        _open_references(), choices("Explore").get("size", ()), strict=False
    ):
        with suppress(ValueError):
            sizes[reference] = int(size)
    return sizes


def choose_sizes(sizes: Mapping[str, int]) -> None:
    """Record a `size` for each open tokenizer, or none if all are at their full size."""
    references = _open_references()
    if sizes.keys().isdisjoint(references):
        choose("Explore", size=None)
    else:
        listed = [str(sizes.get(name, "full")) for name in references]
        choose("Explore", tokenizer=references, size=listed)


def _open_references() -> list[str]:
    references = choices("Explore").get("tokenizer", [next(iter(starters()))])
    return list(dict.fromkeys(references))[:MOST_TOKENIZERS]


def _set_open(references: Sequence[str]) -> None:
    """Make these the open tokenizers. Each keeps its size, and the domain follows them."""
    if _default_domain(references) != _default_domain(_open_references()):
        choose("Explore", domain=None)
    sizes = chosen_sizes()
    choose("Explore", tokenizer=list(references))
    choose_sizes(sizes)


def _default_domain(references: Sequence[str]) -> str:
    """Give the first code domain among these tokenizers, or else text.

    A tokenizer for text can be shown code, but the reverse says little.
    """
    for reference in references:
        with suppress(TokenloomError):
            if domain_named(domain := ui.open_tokenizer(reference).domain).prepares:
                return domain
    return DEFAULT_DOMAIN.name
