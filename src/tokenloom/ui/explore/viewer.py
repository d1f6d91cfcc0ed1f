"""The live part of Explore: the editor, a column for each tokenizer, and the chosen token.

It is a component of our own, as Streamlit's text area and slider report only when they are let go.
This file is the server's half: it answers each change of the state with HTML for `viewer.js`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from tokenloom.domains import DOMAINS, domain_named, recognise
from tokenloom.errors import TokenloomError, as_control, worded
from tokenloom.tokenizer import CHAT_TEMPLATES, Split, Tokenizer
from tokenloom.tokenizer.chat_split import chat_panel_html
from tokenloom.tokenizer.drawing import token_html
from tokenloom.tokenizer.ids import parse_ids
from tokenloom.tokenizer.split import page_count, panels_of
from tokenloom.ui.explore.chat import parse_messages
from tokenloom.ui.explore.controls import (
    MOST_TOKENIZERS,
    DisplayOptions,
    change_domain,
    choose_sizes,
    chosen_sizes,
)
from tokenloom.ui.explore.state import ExploreState, current_state, put_state, update_state
from tokenloom.ui.state import choices, link_query
from tokenloom.views.html import asset, card_html, notes_html, text_html, totals_html
from tokenloom.views.text import counted
from tokenloom.views.tokens import panel_html

MOST_CHARACTERS = 4_000_000
_MOST_DETAILS = 32
"""The most tokens whose details are shown at once."""
_CHARACTERS_RECOGNISED = 2000
_FEWEST_WORDS_RECOGNISED = 5
"""Any fewer may be a line of code that is still being typed."""
_KEY = "explore-viewer"

_Decoded = tuple[int, str, str | None]
"""A sample's number from 0, a text that it decodes to, and what is wrong with that."""


def show_tokens(tokenizers: Mapping[str, Tokenizer], domain: str, options: DisplayOptions) -> None:
    """Show the viewer, with the vocabulary sizes that were chosen."""
    if (sizes := chosen_sizes()) != current_state().sizes:
        update_state(sizes=sizes)
    _mount_viewer(tokenizers, domain, options)


@st.fragment
def _mount_viewer(
    tokenizers: Mapping[str, Tokenizer], domain: str, options: DisplayOptions
) -> None:
    """Mount the component. As a fragment, only this reruns on a keystroke or a slider's move."""

    def accept_change() -> None:
        state = ExploreState(**st.session_state[_KEY]["state"])
        if state.edition == current_state().edition:
            put_state(replace(state, domain=domain))
            choose_sizes(state.sizes)

    mount = st.components.v2.component(
        "tokenloom_viewer",
        html=_component_file("viewer.html"),
        css=asset("cards.css") + asset("tokens.css") + _component_file("viewer.css"),
        js=asset("tokens.js")
        + "".join(map(_component_file, ("redraw.js", "slider.js", "viewer.js"))),
    )
    payload = render_payload(current_state(), tokenizers, domain, options)
    payload["link"] = urlencode(link_query(), doseq=True)
    # Given a bare dict, Streamlit imports pandas to look for tables in it.
    answer = mount(
        key=_KEY, data=[payload], on_state_change=accept_change, on_domain_change=lambda: None
    )
    if answer.domain in DOMAINS:
        change_domain(answer.domain)
        st.rerun()


@cache
def _component_file(name: str) -> str:
    """Read one of the component's files, which lie beside this one."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


# What the browser draws


def render_payload(
    state: ExploreState, tokenizers: Mapping[str, Tokenizer], domain: str, options: DisplayOptions
) -> dict[str, Any]:
    """Split, decode or render the editor's contents, and give everything that the browser draws."""
    resized = {name: _resized(full, state.sizes.get(name)) for name, full in tokenizers.items()}
    columns = {name: _column(name, tokenizers[name], resized[name]) for name in tokenizers}
    splits, chats = {}, {}
    # The Ids and Template tabs show the first tokenizer's until the user types there.
    untyped: dict[str, str] = {}
    for name, column in columns.items():
        tokenizer = resized[name]
        try:
            _refuse_too_long(getattr(state, state.tab) or state.text)
            if state.tab in ("chat", "template"):
                own_template = tokenizer.chat_template or CHAT_TEMPLATES["chatml"]
                untyped.setdefault("template", own_template)
                messages, template = parse_messages(state.chat), state.template or own_template
                chats[name] = tokenizer.split_chat(messages, template=template)
                column["ids"] = chats[name].split.ids
            elif state.tab == "ids":
                if state.ids is None and not untyped:
                    own = _split(tokenizer, state.text, domain, options.plain).ids
                    untyped["ids"] = ", ".join(map(str, own))
                ids = untyped.get("ids", state.ids or "")
                column["html"] = decoded_html(tokenizer, ids, domain, options.whitespace)
            else:
                splits[name] = _split(tokenizer, state.text, domain, options.plain)
                column["ids"] = splits[name].ids
                column["steps"] = _split(tokenizers[name], state.text, domain, options.plain).steps
        except TokenloomError as error:
            warning = notes_html([worded(error, as_control)], warning=True)
            column["html"] = card_html(tokenizer.name, warning)
    first = next(iter([*splits.values(), *(chat.split for chat in chats.values())]), None)
    pages = page_count(first) if first else 1
    page = max(1, min(state.page, pages))
    panels = panels_of(
        list(splits.values()), colour=options.colour, whitespace=options.whitespace, page=page
    )
    for name, panel in zip(splits, panels, strict=True):
        columns[name]["html"] = panel_html(panel)
    for name, chat in chats.items():
        own_page = min(page, page_count(chat.split))
        columns[name]["html"] = chat_panel_html(chat, whitespace=options.whitespace, page=own_page)
    return {
        "state": vars(state) | {"page": page},
        "isCode": domain_named(domain).line_per_unit,
        "untyped": untyped,
        "otherDomain": _other_domain(state, domain) if splits else None,
        "isTooLongForLink": bool(choices("Explore").get("long")),
        "pages": pages,
        "columns": list(columns.values()),
        "details": _details_html(state, resized),
    }


def _other_domain(state: ExploreState, domain: str) -> tuple[str, str] | None:
    """Give the name and title of the domain that the user's text seems to be, if it is another."""
    start = state.text[:_CHARACTERS_RECOGNISED]
    if state.source or len(start.split()) < _FEWEST_WORDS_RECOGNISED:
        return None
    found = recognise(start)
    return None if found.name == domain else (found.name, found.title)


def _column(reference: str, full: Tokenizer, resized: Tokenizer) -> dict[str, Any]:
    """Start a tokenizer's part of the payload, with its size and the limits of its slider."""
    sizes = full.resizable_range
    return {
        "reference": reference,
        "size": resized.vocab_size,
        "limits": (sizes[0], sizes[-1]) if sizes else None,
        "steps": [],
        "ids": [],
    }


def _details_html(state: ExploreState, tokenizers: Mapping[str, Tokenizer]) -> str:
    """Draw the details of the chosen tokens that exist at the current size."""
    if not state.chosen or state.chosen[0] not in tokenizers:
        return ""
    tokenizer = tokenizers[state.chosen[0]]
    ids = [token for token in dict.fromkeys(state.chosen[1]) if token < tokenizer.vocab_size]
    return "".join(token_html(tokenizer, token) for token in ids[:_MOST_DETAILS])


def _refuse_too_long(typed: str) -> None:
    if len(typed) > MOST_CHARACTERS:
        raise TokenloomError(
            f"This is {len(typed):,} characters, and Explore takes up to {MOST_CHARACTERS:,}. "
            "Paste less, or measure the whole file on the Compare page."
        )


@lru_cache(maxsize=2 * MOST_TOKENIZERS)
def _resized(full: Tokenizer, size: int | None) -> Tokenizer:
    """Resize a tokenizer to the nearest size that it has, since a link can ask for any."""
    sizes = full.resizable_range
    return full.resize(max(sizes[0], min(size, sizes[-1]))) if sizes and size else full


# Turning a page or choosing a token must not split a long text again.
@lru_cache(maxsize=2 * MOST_TOKENIZERS)
def _split(tokenizer: Tokenizer, text: str, domain: str, plain: bool) -> Split:
    return tokenizer.split(text, domain=domain, plain=plain)


def decoded_html(tokenizer: Tokenizer, typed: str, domain: str, whitespace: bool) -> str:
    """Decode typed ids and draw each sample, in order. For LODA, say which programs are valid."""
    samples = parse_ids(typed)
    has_programs = domain_named(domain).format_program and domain_named(tokenizer.domain).accepts(
        domain
    )
    shown = ""
    for number, text, problem in (_programs if has_programs else _texts)(tokenizer, samples):
        verdict = problem or ("A valid program." if has_programs else "")
        label = f"Sample {number + 1:,}. {verdict}" if len(samples) > 1 else verdict
        shown += notes_html([label.strip()] if label else [], warning=bool(problem))
        shown += f'<div class="tl-decoded">{text_html(text, whitespace=whitespace)}</div>'
    empty = '<p class="tl-empty">Paste ids to see the text that they stand for.</p>'
    body = totals_html({"samples": len(samples), "tokens": sum(map(len, samples))})
    body += f'<div class="tl-text">{shown}</div>' if shown else empty
    return card_html(tokenizer.name, body, kind=f"{tokenizer.vocab_size:,} entries")


def _programs(tokenizer: Tokenizer, samples: list[list[int]]) -> Iterator[_Decoded]:
    # Imported late, as it brings pyarrow with it.
    from tokenloom.datasets.programs import judge_programs

    for number, text, problem in judge_programs(tokenizer, samples):
        yield number, text, problem and f"Not a valid program: {problem}"


def _texts(tokenizer: Tokenizer, samples: list[list[int]]) -> Iterator[_Decoded]:
    """Decode each sample. Ids outside the vocabulary, such as a label of -100, are named."""
    known = range(tokenizer.vocab_size)
    for number, ids in enumerate(samples):
        problem = None
        if missing := [id for id in ids if id not in known]:
            problem = (
                f"It holds the id {missing[0]}, which {tokenizer.name} does not have. "
                f"It is shown without {counted(len(missing), 'such id')}."
            )
        text = tokenizer.decode([id for id in ids if id in known])
        yield number, tokenizer.form.from_form(text), problem
